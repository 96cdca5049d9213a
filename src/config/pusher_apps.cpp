#include "config/pusher_apps.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/crypto.h"
#include "config/loading/draft.h"
#include "config/realms.h"

namespace fanlight::config {

std::uint32_t realm_number(const PusherApp& app) {
  std::uint32_t number = 1;
  for (const char byte : sha256(app.id).substr(0, 4))
    number = (number << 7U) | (static_cast<unsigned char>(byte) >> 1U);
  return number;
}

bool is_cache_channel(std::string_view name) {
  constexpr std::array prefixes{"cache-", "private-cache-", "private-encrypted-cache-", "presence-cache-"};
  return std::ranges::any_of(prefixes, [name](const char* prefix) { return name.starts_with(prefix); });
}

std::optional<Duration> cache_lifetime(const Config& config, std::uint32_t realm, std::string_view channel) {
  if (realm >> 28U != 1) return std::nullopt;
  if (!is_cache_channel(channel)) return 0ms;
  const auto app = std::ranges::find(config.pusher_apps, realm, realm_number);
  return app == config.pusher_apps.end() ? 0ms : app->cache_ttl;
}

void check_pusher_apps(ConfigDraft& draft) {
  const Config& config = draft.config();
  const auto places = draft.places_of("pusher.apps.id");
  std::map<std::uint32_t, std::string_view> ids_by_realm;
  std::map<std::string_view, std::string_view> ids_by_key;
  for (size_t index = 0; index < places.size(); ++index) {
    const PusherApp& app = config.pusher_apps.at(index);
    const auto report = [&](std::string_view problem) { draft.report(places[index].label(), problem); };
    if (const auto [other, is_new] = ids_by_realm.try_emplace(realm_number(app), app.id); !is_new) {
      report(other->second == app.id
                 ? "an earlier app has the same id"
                 : fmt::format("this id and {} have the same hash; change one", other->second));
    }
    if (const auto [other, is_new] = ids_by_key.try_emplace(app.key, app.id); !is_new)
      report(fmt::format("the app {} has the same key", other->second));
    if (app.max_event_size > PusherApp{}.max_event_size && app.max_event_size > config.hub.max_message_size)
      report("the app's max_event_size is above hub.max_message_size; raise that too");
    if (app.webhook_url.empty() && !app.webhook_events.empty())
      report("the app's webhook_events need a webhook_url");
  }
}

}  // namespace fanlight::config
