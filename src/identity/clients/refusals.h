#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "identity/tokens/token.h"

// The node's recent refusals, for the console. They stay in memory and out of the log. Any thread may call.
namespace fanlight::identity {

// What the operator may know of a refusal, beyond what the client is told. Any of it may be empty.
struct Grounds {
  std::string subject;  // the channel, collection or path
  std::string reason;   // in place of the client's message
  std::string user;     // in place of the connection's
};

// Names the user whom the token claims, though nothing vouches for that.
[[nodiscard]] Grounds token_grounds(std::string_view token, TokenError error,
                                    const config::AuthConfig& config);

// Records a refusal, and counts it in the metrics. The protocol is a literal, and the code comes from a fixed
// set.
void note_refusal(std::string_view protocol, std::string_view code, std::string_view message,
                  std::string_view user = {}, const Grounds& grounds = {});

// A JSON array of the newest refusals that contain `search` in any field. If `field` is "user" or "subject",
// that field must equal `search` instead.
[[nodiscard]] std::string recent_refusals_json(std::string_view search, std::string_view field);

}  // namespace fanlight::identity
