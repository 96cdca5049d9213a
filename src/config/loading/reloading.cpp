#include "config/loading/reloading.h"

#include <algorithm>
#include <array>

#include "config/settings/settings.h"

namespace fanlight::config {
namespace {

struct Reloadable {
  std::string_view name;
  void (*take)(Config& running, const Config& fresh) = nullptr;
};

template <auto Field>
void take_server(Config& running, const Config& fresh) {
  running.server.*Field = fresh.server.*Field;
}

template <auto Field>
void take_auth(Config& running, const Config& fresh) {
  running.auth.*Field = fresh.auth.*Field;
}

// A field belongs here only if workers read it from their own Config each time they need it.
constexpr auto reloadables = std::to_array<Reloadable>({
    {"server.control_token", take_server<&ServerConfig::control_token>},
    {"server.trust_loopback", take_server<&ServerConfig::trust_loopback>},
    {"server.allowed_origins", take_server<&ServerConfig::allowed_origins>},
    {"server.trusted_proxies", take_server<&ServerConfig::trusted_proxies>},
    {"server.read_timeout", take_server<&ServerConfig::read_timeout>},
    {"server.write_timeout", take_server<&ServerConfig::write_timeout>},
    {"server.max_unread", take_server<&ServerConfig::max_unread>},
    {"server.max_tunnels", take_server<&ServerConfig::max_tunnels>},
    {"server.tls_certificate"},
    {"server.tls_key"},
    {"hub.public_channels",
     [](Config& running, const Config& fresh) { running.hub.public_channels = fresh.hub.public_channels; }},
    {"auth.secret", take_auth<&AuthConfig::secret>},
    {"auth.previous_secrets"},
    {"auth.jwks_url"},
    {"auth.jwks_refresh"},
    {"auth.jwks_cooldown"},
    {"auth.key_file"},
    {"auth.issuer", take_auth<&AuthConfig::issuer>},
    {"auth.audience", take_auth<&AuthConfig::audience>},
    {"auth.user_claim", take_auth<&AuthConfig::user_claim>},
    {"auth.roles_claim", take_auth<&AuthConfig::roles_claim>},
});

}  // namespace

bool is_reloadable(std::string_view name) {
  return name.starts_with("routes.") || name.starts_with("collections.") || name.starts_with("channels.") ||
         std::ranges::count(reloadables, name, &Reloadable::name) > 0;
}

void take_reloadable(Config& running, const Config& fresh) {
  running.channels = fresh.channels;
  running.collections = fresh.collections;
  for (const Reloadable& setting : reloadables) {
    if (setting.take != nullptr) setting.take(running, fresh);
  }
}

std::vector<std::string> changed_settings(const SettingValues& before, const SettingValues& after) {
  std::vector<std::string> names;
  const auto compare = [&](const std::string& name) {
    const auto in = [&name](const SettingValues& values) {
      return values.contains(name) ? values.at(name) : SettingValues::mapped_type{};
    };
    if (in(before) != in(after)) names.push_back(name);
  };
  for (const Section& section : config_sections()) {
    if (section.entry_name) compare(section.name_of(*section.entry_name));
    for (const Setting& setting : section.settings) compare(section.name_of(setting));
  }
  return names;
}

}  // namespace fanlight::config
