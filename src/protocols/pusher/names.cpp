#include "protocols/pusher/names.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "base/text.h"
#include "config/pusher_apps.h"
#include "identity/tokens/user_id.h"

namespace fanlight::protocols::pusher {

std::string client_lane_of(const std::string& channel) {
  return config::is_cache_channel(channel) ? std::string{client_lane_prefix} + channel : channel;
}

Result<void> check_channel_name(const config::PusherApp& app, std::string_view name) {
  if (name.starts_with(user_channel_prefix) && identity::is_uid(name.substr(user_channel_prefix.size())))
    return {};
  const auto fits = [](char byte) {
    return absl::ascii_isalnum(byte) || std::string_view{"_-=@,.;"}.find(byte) != std::string_view::npos;
  };
  if (!name.empty() && name.size() <= app.max_channel_name && std::ranges::all_of(name, fits)) return {};
  return fail(
      fmt::format("a channel's name has 1 to {} characters (max_channel_name) from A-Z a-z 0-9 _ - = @ , . ;",
                  app.max_channel_name));
}

Result<void> check_event_name(const config::PusherApp& app, std::string_view name) {
  // Clients would take these for the server's own, and an encrypted channel would pass them on unchecked.
  if (name.starts_with("pusher:") || name.starts_with("pusher_internal:"))
    return fail("an event's name may not start with pusher: or pusher_internal:");
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; };
  const auto length = static_cast<size_t>(std::ranges::count_if(name, starts_character));
  if (length > 0 && length <= app.max_event_name) return {};
  return fail(fmt::format("an event's name has 1 to {} characters (max_event_name)", app.max_event_name));
}

std::string socket_id_of(identity::ConnectionId connection) {
  return fmt::format("{}.{}", connection.node, connection.number);
}

std::optional<identity::ConnectionId> parse_socket_id(std::string_view text) {
  const auto parts = split(text, '.');
  const auto is_number = [](std::string_view part) {
    return !part.empty() && std::ranges::all_of(part, absl::ascii_isdigit);
  };
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_number)) return std::nullopt;
  return identity::ConnectionId{parse_number<std::uint64_t>(parts[0]).value_or(0),
                                parse_number<std::uint64_t>(parts[1]).value_or(0)};
}

}  // namespace fanlight::protocols::pusher
