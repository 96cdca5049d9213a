#pragma once

#include "config/config.h"
#include "net/http/http_server.h"
#include "net/sockets/connection_set.h"

// Passes HTTP requests and WebSockets on to an application. Bodies are streamed both ways, and a side that
// reads slowly slows the other.
namespace fanlight::net {

// Makes the route for one worker. `connections` must outlive the route's requests.
[[nodiscard]] Route proxy_route(const config::RouteConfig& config, ConnectionSet& connections);

}  // namespace fanlight::net
