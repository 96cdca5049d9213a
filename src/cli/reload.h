#pragma once

#include <optional>
#include <string>

#include "auth/key_ring.h"
#include "config/load.h"
#include "net/tls.h"

namespace fanlight {

// Nothing if the server has no TLS.
[[nodiscard]] Result<std::optional<TlsContext>> load_certificate(const ServerConfig& config);

// Reads the configuration again for a running server, and logs what comes of it.
class Reloader {
 public:
  struct Update {
    Config config;
    std::optional<TlsContext> tls;  // nothing: it stays as it is
    bool has_new_routes = false;
    bool has_new_collections = false;
    bool has_new_channel_rules = false;
    std::string summary;  // to log once the workers have it
  };

  Reloader(std::string path, const LoadedConfig& started);

  // The ring takes its part at once, and the rest is for the workers. If any of it is bad, nothing changes.
  [[nodiscard]] std::optional<Update> reload(KeyRing& keys);

 private:
  [[nodiscard]] Result<Update> read(KeyRing& keys);

  std::string path_;
  bool has_tls_;
  SettingValues in_force_;
  std::vector<ChannelRule> channel_rules_;  // in force
};

}  // namespace fanlight
