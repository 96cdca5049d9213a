#pragma once

#include <optional>
#include <string>

#include "config/loading/load.h"
#include "identity/keys/key_ring.h"
#include "net/tls/tls.h"

namespace fanlight::server {

// Nothing if the server has no TLS.
[[nodiscard]] Result<std::optional<net::TlsContext>> load_certificate(const config::ServerConfig& config);

// Reads the configuration again for a running server, and logs what comes of it.
class Reloader {
 public:
  struct Update {
    config::Config config;
    std::optional<net::TlsContext> tls;  // unset if TLS stays as it is
    bool has_new_routes = false;
    bool has_new_collections = false;
    bool has_new_channel_rules = false;
    std::string summary;  // to log once the workers have it
  };

  Reloader(std::string path, const config::LoadedConfig& started);

  // The key ring gets its new settings at once, and the returned Update is for the workers. If any of the new
  // configuration is bad, nothing changes.
  [[nodiscard]] std::optional<Update> reload(identity::KeyRing& keys);

 private:
  [[nodiscard]] Result<Update> read(identity::KeyRing& keys);

  std::string path_;
  bool has_tls_;
  config::SettingValues in_force_;
  std::vector<config::ChannelRule> channel_rules_;  // in force
};

}  // namespace fanlight::server
