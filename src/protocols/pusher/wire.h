#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.h"
#include "channels/hub/dialect.h"
#include "net/websocket/websocket_frames.h"

// The frames that a server of Pusher's protocol 7 sends.
namespace fanlight::protocols::pusher {

// Clients give up at 4000 to 4099, come back after a pause at 4100 to 4199, and at once from 4200.
inline constexpr std::uint16_t unauthorized = 4009;
inline constexpr std::uint16_t over_capacity = 4100;
inline constexpr std::uint16_t reconnect = 4200;
inline constexpr std::uint16_t too_fast = 4301;

// The client libraries that must be written to in ways of their own.
enum class Library : char { javascript, java, dotnet, other };

// `client` is the query parameter in which each library names itself.
[[nodiscard]] Library library_named(std::string_view client);
[[nodiscard]] const channels::Dialect& dialect_for(Library library);

// A member as clients are told of it.
[[nodiscard]] std::string profile_of(std::string_view uid, Json info);

// A profile as the roster keeps it: as a JSON string, so that no newcomer's list has to escape it again.
[[nodiscard]] channels::StatePtr member_state(std::string_view profile);

// `data` is JSON, and is sent as a string. An empty channel is left out.
[[nodiscard]] std::string event_frame(std::string_view event, std::string_view channel,
                                      std::string_view data = "{}");

// A code of 0 is left out.
[[nodiscard]] std::string error_frame(std::uint16_t code, std::string_view message);
[[nodiscard]] std::string watchlist_frame(bool are_online, std::span<const std::string> uids);

// What tells this library that a subscription is refused.
[[nodiscard]] std::vector<std::string> subscription_error_frames(Library library, std::string_view channel,
                                                                 int status, std::string_view message);

// A client event's data as it is passed on: always a JSON string. The Swift library reads nothing else, and
// neither do .NET's dynamic bindings. pusher-js parses the string, and so gets what was sent.
[[nodiscard]] std::string client_event_data(Json data);

}  // namespace fanlight::protocols::pusher
