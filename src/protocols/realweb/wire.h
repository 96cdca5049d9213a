#pragma once

#include <string>
#include <string_view>

#include "channels/hub/participant.h"
#include "identity/tokens/token.h"

// The frames of realweb.v1, read and written.
namespace fanlight::protocols::realweb {

struct Request {
  enum class Type : char { hello, sub, unsub, pub, presence, auth, ping, unknown };

  Type type = Type::unknown;
  std::string id = "null";  // as JSON, exactly as it was sent
  std::string channel;
  std::string token;
  std::string data;  // as JSON; empty if there is none
  channels::Start start;
};

struct Refusal {
  std::string_view code;
  std::string message;
};

// Fails for text that is not JSON, has no `t`, or has a field of the wrong type.
[[nodiscard]] Result<Request> parse_request(std::string_view text);

[[nodiscard]] Refusal refusal_for(channels::HubError error, const config::Config& config);
[[nodiscard]] Refusal refusal_for(const identity::TokenError& error);

extern const channels::Dialect dialect;

[[nodiscard]] std::string welcome_frame(std::string_view id, identity::ConnectionId connection,
                                        const identity::Principal& principal, const config::Config& config);
[[nodiscard]] std::string subscribed_frame(std::string_view id, std::string_view channel,
                                           const channels::Participant::Subscribed& subscribed);
[[nodiscard]] std::string unsubscribed_frame(std::string_view id, std::string_view channel);
[[nodiscard]] std::string published_frame(std::string_view id, std::string_view channel,
                                          const channels::Receipt& receipt);
[[nodiscard]] std::string presence_frame(std::string_view id, std::string_view channel,
                                         const channels::Presence& presence);
[[nodiscard]] std::string refreshed_frame(std::string_view id, const identity::Principal& principal);

[[nodiscard]] std::string pong_frame(std::string_view id);
[[nodiscard]] std::string error_frame(std::string_view id, const Refusal& refusal);

}  // namespace fanlight::protocols::realweb
