#include "channels/retention/retention.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "channels/memory/history.h"
#include "config/channel_rules.h"

namespace fanlight::channels {

std::string store_key(const ChannelId& channel) {
  if (channel.realm == Realm::shared) return channel.name;
  return fmt::format("*{}*{}", static_cast<std::uint32_t>(channel.realm), channel.name);
}

ChannelId channel_of_key(std::string_view key) {
  if (!key.starts_with('*')) return {std::string{key}};
  const size_t end = key.find('*', 1);
  return {std::string{key.substr(end + 1)},
          Realm{parse_number<std::uint32_t>(key.substr(1, end - 1)).value_or(0)}};
}

Retention history_bounds(const config::Config& config, const ChannelId& channel) {
  if (channel.realm == Realm::cluster) return {.age = 1min, .bytes = 32 * megabyte};
  const HistoryLimits limits = history_limits(config, channel);
  return {limits.count, limits.age, limits.bytes};
}

std::optional<Retention> retention_of(const config::Config& config, std::string_view key) {
  if (key == relay_channel) return config.cluster.is_on() ? Retention{} : Retention{.age = 10min};
  // Two entries for each key that a node can remember, so that a restart reads no more than it can use.
  if (key == key_journal_channel) return Retention{.count = 340'000, .age = key_lifetime};
  if (key.starts_with('*') || !config::is_retained(config.channels, key)) return std::nullopt;
  Retention retention;
  if (const auto* limit = config::ruled(config.channels, &config::ChannelRule::limit, key);
      limit != nullptr && *limit > 0)
    retention.count = *limit;
  if (const auto* ttl = config::ruled(config.channels, &config::ChannelRule::ttl, key)) retention.age = *ttl;
  return retention;
}

bool is_retained(const config::Config& config, const ChannelId& channel) {
  return channel.realm == Realm::shared &&
         (channel.name == key_journal_channel || config::is_retained(config.channels, channel.name));
}

bool retains_channels(const config::Config& config) {
  return std::ranges::any_of(config.channels, &config::ChannelRule::retains);
}

}  // namespace fanlight::channels
