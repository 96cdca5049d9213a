#pragma once

#include <vector>

#include "config/config.h"
#include "net/http/http_server.h"
#include "net/sockets/connection_set.h"

namespace fanlight::net {

// Builds one worker's routes from the [[routes]] settings. The result holds no reference into `routes`.
[[nodiscard]] std::vector<Route> configured_routes(const std::vector<config::RouteConfig>& routes,
                                                   ConnectionSet& connections);

}  // namespace fanlight::net
