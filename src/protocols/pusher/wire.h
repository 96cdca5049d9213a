#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/json.h"
#include "channels/hub/dialect.h"
#include "net/websocket/websocket_frames.h"

// The frames that a server of Pusher's protocol 7 sends.
namespace fanlight::protocols::pusher {

// Clients give up at 4000 to 4099, come back after a pause at 4100 to 4199, and at once from 4200.
inline constexpr std::uint16_t unauthorized = 4009;
inline constexpr std::uint16_t over_capacity = 4100;
inline constexpr std::uint16_t reconnect = 4200;
inline constexpr std::uint16_t too_fast = 4301;

extern const channels::Dialect dialect;

// A member as clients are told of it.
[[nodiscard]] std::string profile_of(std::string_view uid, Json info);

// A profile as the roster keeps it: as a JSON string, so that no newcomer's list has to escape it again.
[[nodiscard]] channels::StatePtr member_state(std::string_view profile);

// `data` is JSON, and is sent as a string. An empty channel is left out.
[[nodiscard]] std::string event_frame(std::string_view event, std::string_view channel,
                                      std::string_view data = "{}");

// A code of 0 is left out.
[[nodiscard]] std::string error_frame(std::uint16_t code, std::string_view message);
[[nodiscard]] std::string subscription_error_frame(std::string_view channel, int status,
                                                   std::string_view message);
[[nodiscard]] std::string watchlist_frame(bool are_online, std::span<const std::string> uids);

}  // namespace fanlight::protocols::pusher
