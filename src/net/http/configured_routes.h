#pragma once

#include <vector>

#include "config/config.h"
#include "net/http/http_server.h"
#include "net/sockets/connection_set.h"

namespace fanlight::net {

// One worker's form of [[routes]]. It keeps nothing of the list.
[[nodiscard]] std::vector<Route> configured_routes(const std::vector<config::RouteConfig>& routes,
                                                   ConnectionSet& connections);

}  // namespace fanlight::net
