#include "server/reload.h"

#include <absl/strings/str_join.h>

#include "base/monitoring/log.h"
#include "base/text.h"
#include "config/channel_rules.h"
#include "config/loading/reloading.h"

namespace fanlight::server {

Result<std::optional<net::TlsContext>> load_certificate(const config::ServerConfig& config) {
  if (config.tls_certificate.empty()) return std::nullopt;
  auto context = net::TlsContext::for_server(config.tls_certificate, config.tls_key);
  if (!context) return fail(escape_controls(context.error()));
  if (context->has_expired()) log::warning("server.tls_certificate expired on {}", context->expiry());
  return std::move(*context);
}

Reloader::Reloader(std::string path, const config::LoadedConfig& started)
    : path_{std::move(path)},
      has_tls_{!started.config.server.tls_certificate.empty()},
      in_force_{started.values},
      channel_rules_{started.config.channels} {}

std::optional<Reloader::Update> Reloader::reload(identity::KeyRing& keys) {
  auto update = read(keys);
  if (update) return std::move(*update);
  for (const std::string_view problem : split(update.error(), '\n')) log::error("{}", problem);
  log::error("the new configuration is refused, and the old one stays");
  return std::nullopt;
}

Result<Reloader::Update> Reloader::read(identity::KeyRing& keys) {
  auto fresh = config::load_config(path_);
  if (!fresh) return fail(fresh.error());
  auto tls = load_certificate(fresh->config.server);
  if (!tls) return fail(tls.error());
  // This must be the last step that can fail, since the new keys take effect at once.
  if (const auto taken = keys.reload(fresh->config.auth); !taken) return fail(taken.error());

  // A reload does not turn TLS on or off, since every client would have to change its URL at that very
  // moment.
  const bool switches_tls = has_tls_ != tls->has_value();
  Update update{.config = std::move(fresh->config), .tls = switches_tls ? std::nullopt : std::move(*tls)};
  std::vector<std::string> taken;
  std::vector<std::string> left;
  // A channel that moved to another store would leave its subscribers, and the messages under way, behind.
  const bool moves_channels = !config::retain_alike(channel_rules_, update.config.channels);
  if (moves_channels) {
    update.config.channels = config::with_retention_of(channel_rules_, std::move(update.config.channels));
    left.emplace_back("which channels are retained (channels.limit and channels.ttl)");
  }
  channel_rules_ = update.config.channels;
  for (const std::string& name : config::changed_settings(in_force_, fresh->values)) {
    if (moves_channels && (name == "channels.limit" || name == "channels.ttl")) continue;
    const bool is_taken = config::is_reloadable(name) && !(switches_tls && name.starts_with("server.tls_"));
    (is_taken ? taken : left).push_back(name);
    if (is_taken) in_force_[name] = fresh->values[name];
    update.has_new_routes |= name.starts_with("routes.");
    update.has_new_collections |= name.starts_with("collections.") || name.starts_with("functions.");
    update.has_new_channel_rules |= name.starts_with("channels.") || name == "hub.public_channels";
  }
  if (!left.empty()) log::warning("these changes need a restart: {}", absl::StrJoin(left, ", "));
  update.summary =
      fmt::format("reloaded: {}{}", taken.empty() ? "no new settings" : absl::StrJoin(taken, ", "),
                  update.tls ? "; the certificate is valid until " + update.tls->expiry() : "");
  return update;
}

}  // namespace fanlight::server
