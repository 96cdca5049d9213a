#pragma once

#include "net/http/http_server.h"
#include "protocols/services.h"

namespace fanlight::protocols {

// /metrics, /healthz and /readyz.
void add_monitoring_routes(net::Router& router, const Services& services);

}  // namespace fanlight::protocols
