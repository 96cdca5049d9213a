#pragma once

#include "cluster/key_ledger.h"
#include "net/http/http_server.h"
#include "protocols/services.h"

namespace fanlight::protocols {

// The calls under /api that server.control_token opens, and openapi.json, which describes them.
void add_backend_routes(net::Router& router, const Services& services, cluster::KeyLedger& keys);

}  // namespace fanlight::protocols
