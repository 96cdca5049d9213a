#pragma once

#include <absl/container/flat_hash_map.h>

#include "base/fairness/owner.h"
#include "base/time.h"

namespace fanlight::data {

// Shares out the probing time of one round. A round ends only when all its probes have, so everybody waits
// for them. A query that gets no probe is read instead, in its owner's own turn and outside the round.
class ProbeShares {
 public:
  // `cost` is the time that the probe is expected to take.
  [[nodiscard]] bool take(Owner owner, Instant::duration cost) {
    Instant::duration& spent = spent_[owner];
    if (total_ + cost > room && (spent >= own_share || cost > 2 * own_share)) return false;
    spent += cost;
    total_ += cost;
    return true;
  }

 private:
  static constexpr auto room = 100ms;     // for anyone
  static constexpr auto own_share = 5ms;  // for each owner, once the room is gone

  absl::flat_hash_map<Owner, Instant::duration> spent_;
  Instant::duration total_{};
};

}  // namespace fanlight::data
