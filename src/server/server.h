#pragma once

#include <functional>
#include <string>

#include "base/result.h"
#include "config/config.h"
#include "net/http/http_server.h"

namespace fanlight::server {

// Serves until SIGTERM or SIGINT, then flushes what is queued and closes every connection.
// `add_routes` is called once for each worker.
Result<void> serve(const config::Config& config, const std::function<void(net::Router&)>& add_routes = {});

// Like serve(), with the configuration that load_config() finds. SIGHUP reloads it.
Result<void> run_serve(const std::string& config_path);

}  // namespace fanlight::server
