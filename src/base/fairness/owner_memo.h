#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>

#include "base/fairness/owner.h"
#include "base/time.h"

namespace fanlight {

// Remembers one value for each key, until a time. Its memory follows the number of values still in force.
template <class Key, class Value>
class Memo {
 public:
  void set(Key key, Value value, Instant until, Instant now) {
    entries_[key] = {value, until};
    if (entries_.size() < sweep_at_) return;
    absl::erase_if(entries_, [now](const auto& entry) { return entry.second.until <= now; });
    sweep_at_ = std::max(least_swept, 2 * entries_.size());
  }

  [[nodiscard]] std::optional<Value> get(Key key, Instant now) const {
    const auto entry = entries_.find(key);
    if (entry == entries_.end() || entry->second.until <= now) return std::nullopt;
    return entry->second.value;
  }

 private:
  struct Entry {
    Value value;
    Instant until;
  };

  static constexpr size_t least_swept = 1024;

  absl::flat_hash_map<Key, Entry> entries_;
  size_t sweep_at_ = least_swept;
};

template <class Value>
using OwnerMemo = Memo<Owner, Value>;

// A token bucket for each owner, which starts full.
class OwnerBuckets {
 public:
  struct Rate {
    size_t capacity;
    Duration refill;  // from empty to full
  };

  // Returns zero if the amount was taken, and otherwise how long until it could be.
  [[nodiscard]] Instant::duration take(Owner owner, size_t amount, Rate rate, Instant now) {
    const Instant full_at = full_at_.get(owner, now).value_or(now) + time_to_earn(amount, rate);
    if (full_at > now + rate.refill) return full_at - now - rate.refill;
    full_at_.set(owner, full_at, full_at, now);
    return {};
  }

  void give_back(Owner owner, size_t amount, Rate rate, Instant now) {
    const Instant full_at = full_at_.get(owner, now).value_or(now) - time_to_earn(amount, rate);
    full_at_.set(owner, full_at, full_at, now);
  }

 private:
  [[nodiscard]] static Instant::duration time_to_earn(size_t amount, Rate rate) {
    return std::chrono::duration_cast<Instant::duration>(
        Instant::duration{rate.refill} * static_cast<double>(amount) / static_cast<double>(rate.capacity));
  }

  OwnerMemo<Instant> full_at_;
};

}  // namespace fanlight
