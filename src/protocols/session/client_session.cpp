#include "protocols/session/client_session.h"

namespace fanlight::protocols {

Instant ClientSession::do_what_is_due(Instant now) {
  const auto [due, next_check] =
      liveness_.check(policy(), now, connection().last_heard(), principal()->time_left());
  if (due == Liveness::Due::heartbeat) send_heartbeat();
  if (due == Liveness::Due::peer_silent) on_peer_silent();
  if (due == Liveness::Due::token_expired) on_token_expired();
  if (!has_started() || !connection().is_open()) return next_check;
  return std::min(next_check, participant_.on_timer(now));
}

void ClientSession::end_as_too_slow() {
  note("slow_consumer", "it read too slowly, so its backlog was dropped and it was disconnected");
  drop_slow_reader();
}

void SocketSession::on_end(net::CloseReason reason) {
  participant().after_publishes([this, reason] { close(reason); });
}

RateVerdict SocketSession::charge(RateBucket& bucket, size_t per_second, net::CloseReason flooding) {
  const Instant time = now();
  const RateVerdict verdict = bucket.charge(per_second, time, time - connection().input_since());
  if (verdict == RateVerdict::flooding) on_end(flooding);
  return verdict;
}

bool SocketSession::try_charge(RateBucket& bucket, size_t per_second) const {
  const Instant time = now();
  return bucket.try_charge(per_second, time, time - connection().input_since());
}

}  // namespace fanlight::protocols
