#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "channels/hub/participant.h"

// What a client shows to sign in or to subscribe, and what that entitles it to.
namespace fanlight::protocols::pusher {

struct User {
  std::string id;
  std::string profile;
  std::string data;                    // as the backend signed it
  std::vector<std::string> watchlist;  // distinct
};

struct Denial {
  int status;
  std::string message;
};

[[nodiscard]] inline auto denied(int status, std::string message) {
  return fail_with(Denial{status, std::move(message)});
}

// In both functions, `request` is the frame's `data`.
[[nodiscard]] Result<User> read_sign_in(const config::PusherApp& app, identity::ConnectionId socket,
                                        Json request);

// A public channel needs no pass. `user` is null unless the client has signed in.
[[nodiscard]] Result<std::optional<channels::Participant::Pass>, Denial> read_pass(
    const config::PusherApp& app, identity::ConnectionId socket, const User* user, const std::string& channel,
    Json request);

}  // namespace fanlight::protocols::pusher
