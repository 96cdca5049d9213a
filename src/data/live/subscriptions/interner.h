#pragma once

#include <algorithm>
#include <memory>

#include <absl/container/flat_hash_map.h>

namespace fanlight::data {

// Gives equal values one shared copy, so that they are stored once and compare by address. It holds only weak
// pointers, so it keeps no value alive.
template <class Value>
class Interner {
 public:
  using Pointer = std::shared_ptr<const Value>;

  [[nodiscard]] Pointer intern(Pointer value, size_t hash) {
    std::weak_ptr<const Value>& known = by_hash_[hash];
    if (Pointer same = known.lock(); same && *same == *value) return same;
    known = value;
    if (by_hash_.size() > sweep_at_) sweep();
    return value;
  }

 private:
  void sweep() {
    absl::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = std::max<size_t>(1024, by_hash_.size() + by_hash_.size() / 2);
  }

  absl::flat_hash_map<size_t, std::weak_ptr<const Value>> by_hash_;
  size_t sweep_at_ = 1024;
};

}  // namespace fanlight::data
