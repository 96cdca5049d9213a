#pragma once

#include <algorithm>

#include "base/time.h"

namespace fanlight::identity {

// A token bucket that holds two seconds' worth, starts full, and also counts what it refused: a caller
// that goes on regardless runs as deep into debt as the bucket is large, and is then a flood.
class RateBucket {
 public:
  enum class Verdict : char { allowed, refused, flooding };

  // `waited` is how long the server kept the caller's requests waiting. They are then served in a burst that
  // is not the caller's fault, so the tokens earned during that time count even beyond a full bucket.
  [[nodiscard]] Verdict charge(size_t per_second, Instant now, Instant::duration waited = {}) {
    const auto rate = static_cast<double>(per_second);
    const double capacity = 2 * rate;
    spent_ = std::max(-rate * to_seconds(waited), spent_ - rate * to_seconds(now - last_charge_)) + 1;
    last_charge_ = now;
    if (spent_ <= capacity) return Verdict::allowed;
    return spent_ <= 2 * capacity ? Verdict::refused : Verdict::flooding;
  }

 private:
  double spent_ = 0;
  Instant last_charge_;
};

}  // namespace fanlight::identity
