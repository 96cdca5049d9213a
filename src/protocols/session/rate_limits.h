#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/time.h"

// The limits on what one connection sends. The caller passes the limit in, so that a connection stores only
// what it has spent.
namespace fanlight::protocols {

enum class RateVerdict : char { allowed, refused, flooding };

// A token bucket that starts full.
class RateBucket {
 public:
  using Verdict = RateVerdict;

  struct Rate {
    // A bucket that holds two seconds' worth.
    Rate(size_t each_second) : Rate{2 * each_second, 2s} {}
    Rate(size_t count, Duration window)
        : capacity{static_cast<double>(count)}, per_second{capacity / to_seconds(window)} {}

    double capacity;
    double per_second;
  };

  // Also counts what it refuses: a caller that goes on regardless runs as deep into debt as the bucket is
  // large, and is then a flood.
  //
  // `waited` is how long the server kept the caller's requests waiting. They are then served in a burst that
  // is not the caller's fault, so the tokens earned during that time count even beyond a full bucket.
  [[nodiscard]] Verdict charge(Rate rate, Instant now, Instant::duration waited = {}) {
    const double earned = rate.per_second * to_seconds(now - last_charge_);
    spent_ = std::max(-rate.per_second * to_seconds(waited), spent_ - earned) + 1;
    last_charge_ = now;
    if (spent_ <= rate.capacity) return Verdict::allowed;
    return spent_ <= 2 * rate.capacity ? Verdict::refused : Verdict::flooding;
  }

  // Counts only what it allows, so a caller who stays over the rate still gets the rate.
  [[nodiscard]] bool try_charge(Rate rate, Instant now, Instant::duration waited = {}) {
    RateBucket charged = *this;
    if (charged.charge(rate, now, waited) != Verdict::allowed) return false;
    *this = charged;
    return true;
  }

 private:
  double spent_ = 0;
  Instant last_charge_;
};

// Two budgets for the same minute, which begins with the first charge. It counts what it refuses too.
class MinuteBudgets {
 public:
  enum Budget : std::uint8_t { requests, channel_frames };

  // A charge of any cost is allowed while something is left.
  [[nodiscard]] RateVerdict charge(Budget budget, size_t limit, size_t cost, Instant now) {
    constexpr size_t flood_margin = 1000;
    if (now >= ends_) {
      ends_ = now + 1min;
      spent_ = {};
    }
    std::uint32_t& spent = spent_[budget];
    const bool is_within = spent < limit;
    spent += cost;
    if (is_within) return RateVerdict::allowed;
    return spent > 2 * limit + flood_margin ? RateVerdict::flooding : RateVerdict::refused;
  }

 private:
  Instant ends_;
  std::array<std::uint32_t, 2> spent_{};
};

}  // namespace fanlight::protocols
