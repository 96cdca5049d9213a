#include "protocols/session/liveness.h"

#include <algorithm>

namespace fanlight::protocols {

Liveness::Step Liveness::check(const SessionPolicy& policy, Instant now, Instant heard, Duration token_left) {
  // A token goes by the calendar, which can jump, so it is looked at once in every heartbeat.
  const Instant token_check = now + std::min(token_left + policy.token_leeway, policy.heartbeat);
  if (token_check <= now) return {Due::token_expired};
  if (!has_started()) return {Due::nothing, token_check};

  const bool is_beat_due = now >= next_beat(policy, heard);
  if (now >= give_up_at(policy, heard) || (is_beat_due && now - heard > policy.max_silence_at_heartbeat))
    return {Due::peer_silent};
  if (is_beat_due) last_beat_ = now;
  return {is_beat_due ? Due::heartbeat : Due::nothing,
          std::min({token_check, next_beat(policy, heard), give_up_at(policy, heard)})};
}

Instant Liveness::next_beat(const SessionPolicy& policy, Instant heard) const {
  if (!policy.beats_only_in_silence) return last_beat_ + policy.heartbeat;
  return heard >= last_beat_ ? heard + policy.heartbeat : never;
}

Instant Liveness::give_up_at(const SessionPolicy& policy, Instant heard) const {
  return std::min(heard + policy.max_silence,
                  heard >= last_beat_ ? never : last_beat_ + policy.answer_timeout);
}

}  // namespace fanlight::protocols
