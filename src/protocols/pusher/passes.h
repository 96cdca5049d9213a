#pragma once

#include <optional>
#include <string>

#include "base/json/json.h"
#include "channels/hub/participant.h"
#include "protocols/session/admission.h"

// What a client shows to sign in or to subscribe, and what that entitles it to.
namespace fanlight::protocols::pusher {

struct User {
  std::string id;
  std::string profile;
  std::string data;                    // as the backend signed it
  std::vector<std::string> watchlist;  // distinct
};

// In both functions, `request` is the frame's `data`.
[[nodiscard]] Result<User> read_sign_in(const config::PusherApp& app, identity::ConnectionId socket,
                                        Json request);

// Verifies the signature that the channel needs, and says who the client is there: nobody, in a public
// channel. `user` is null unless the client has signed in.
[[nodiscard]] Result<std::optional<channels::Member>, Denial> check_subscription(
    const config::PusherApp& app, identity::ConnectionId socket, const User* user, const std::string& channel,
    Json request);

}  // namespace fanlight::protocols::pusher
