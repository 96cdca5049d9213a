#pragma once

#include <string_view>

#include "base/time.h"

namespace fanlight::protocols {

// What differs between protocols in keeping a connection alive. A limit that is not set does not apply.
struct SessionPolicy {
  static constexpr Duration unlimited = 100 * 365 * 24h;

  std::string_view protocol;  // its name in refusals and in the backend API
  Duration heartbeat;
  bool beats_only_in_silence = false;  // any input puts off the next heartbeat

  // Any input counts as the answer, since a pong may be waiting behind a long frame.
  Duration answer_timeout = unlimited;
  Duration max_silence = unlimited;
  Duration max_silence_at_heartbeat = unlimited;  // checked only when a heartbeat is due
  Duration token_leeway{};                        // how long after its exp a token still holds
};

// Decides when a connection needs a heartbeat, and when it ends for its peer's silence or its token's expiry.
class Liveness {
 public:
  enum class Due : char { nothing, heartbeat, peer_silent, token_expired };

  struct Step {
    Due due;
    Instant next_check = never;
  };

  // Until then only the token is checked. The start counts as a heartbeat.
  void start_heartbeats(Instant since) { last_beat_ = since; }
  [[nodiscard]] bool has_started() const { return last_beat_ != never; }

  // `heard` is when the peer last sent anything, and `token_left` is the time until its token's exp. Each
  // heartbeat is returned once, and the caller must send it.
  [[nodiscard]] Step check(const SessionPolicy& policy, Instant now, Instant heard, Duration token_left);

 private:
  [[nodiscard]] Instant next_beat(const SessionPolicy& policy, Instant heard) const;
  [[nodiscard]] Instant give_up_at(const SessionPolicy& policy, Instant heard) const;

  Instant last_beat_ = never;
};

}  // namespace fanlight::protocols
