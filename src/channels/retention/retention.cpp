#include "channels/retention/retention.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "config/channel_rules.h"
#include "config/realms.h"

namespace fanlight::channels {

std::string store_key(const ChannelId& channel) {
  if (channel.realm == Realm::shared) return channel.name;
  if (is_internal(channel) && channel != bus_channel()) return '*' + channel.name;
  return fmt::format("*{}*{}", static_cast<std::uint32_t>(channel.realm), channel.name);
}

ChannelId channel_of_key(std::string_view key) {
  if (!key.starts_with('*')) return {std::string{key}};
  const size_t end = key.find('*', 1);
  if (end == std::string_view::npos) return {std::string{key.substr(1)}, Realm::system};
  return {std::string{key.substr(end + 1)},
          Realm{parse_number<std::uint32_t>(key.substr(1, end - 1)).value_or(0)}};
}

Retention history_bounds(const config::Config& config, const ChannelId& channel) {
  if (is_internal(channel)) return {.age = 1min, .bytes = 32 * megabyte};
  if (const auto lifetime =
          config::cache_lifetime(config, static_cast<std::uint32_t>(channel.realm), channel.name))
    return {.count = *lifetime > 0ms ? 1U : 0U,
            .age = *lifetime,
            .bytes = config.hub.max_message_size + 8 * kilobyte};
  Retention limits{config.hub.history, config.hub.history_ttl, config.hub.max_history_per_channel};
  if (channel.realm != Realm::shared) return limits;
  if (const auto* count = config::ruled(config.channels, &config::ChannelRule::history, channel.name))
    limits.count = *count;
  if (const auto* age = config::ruled(config.channels, &config::ChannelRule::history_ttl, channel.name))
    limits.age = *age;
  return limits;
}

ChannelPolicy policy_of(const config::Config& config, const ChannelId& channel) {
  const bool is_retained = channel.realm == Realm::shared ? config::is_retained(config.channels, channel.name)
                                                          : is_internal(channel) && channel != bus_channel();
  if (!is_retained) return {false, history_bounds(config, channel)};
  if (channel == relay_channel())
    return {true, config.cluster.is_on() ? Retention{} : Retention{.age = 10min}};
  // Two entries for each key that a node can remember, so that a restart reads no more than it can use.
  if (channel == key_journal_channel()) return {true, {.count = 340'000, .age = key_lifetime}};
  Retention limits;
  if (const auto* limit = config::ruled(config.channels, &config::ChannelRule::limit, channel.name);
      limit != nullptr && *limit > 0)
    limits.count = *limit;
  if (const auto* ttl = config::ruled(config.channels, &config::ChannelRule::ttl, channel.name))
    limits.age = *ttl;
  return {true, limits};
}

bool retains_channels(const config::Config& config) {
  return std::ranges::any_of(config.channels, &config::ChannelRule::retains);
}

}  // namespace fanlight::channels
