#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "config/config.h"
#include "identity/clients/connection_limit.h"

// Pusher's names for channels, events and sockets, and what their prefixes mean.
namespace fanlight::protocols::pusher {

inline constexpr std::string_view user_channel_prefix = "#server-to-user-";

// Everyone who has signed in to an app that has watchlists is in this channel, which no client can name.
inline constexpr std::string_view online_channel = "#online";

// Client events must not replace a cache channel's last message, so they go to a separate channel with this
// prefix.
inline constexpr std::string_view client_lane_prefix = "#client-";

[[nodiscard]] inline bool is_presence(std::string_view channel) { return channel.starts_with("presence-"); }
[[nodiscard]] inline bool is_encrypted(std::string_view channel) {
  return channel.starts_with("private-encrypted-");
}
[[nodiscard]] inline bool needs_signature(std::string_view channel) {
  return channel.starts_with("private-") || is_presence(channel);
}
[[nodiscard]] inline bool takes_client_events(std::string_view channel) {
  return needs_signature(channel) && !is_encrypted(channel);
}

// Internal channels are left out of lists, counts and webhooks.
[[nodiscard]] inline bool is_internal(std::string_view channel) { return channel.starts_with('#'); }

// The hub's channel for a channel's client events.
[[nodiscard]] std::string client_lane_of(const std::string& channel);

[[nodiscard]] Result<void> check_channel_name(const config::PusherApp& app, std::string_view name);
[[nodiscard]] Result<void> check_event_name(const config::PusherApp& app, std::string_view name);

[[nodiscard]] std::string socket_id_of(identity::ConnectionId connection);

// Nothing if the text is not two numbers with a dot between. A number too large to be ours is read as 0, so
// that the id matches no connection.
[[nodiscard]] std::optional<identity::ConnectionId> parse_socket_id(std::string_view text);

}  // namespace fanlight::protocols::pusher
