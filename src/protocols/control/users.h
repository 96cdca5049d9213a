#pragma once

#include "net/http/http_server.h"
#include "protocols/services.h"

namespace fanlight::protocols {

// /api/users/{id}/connections, /disconnect and /revoke.
void add_user_routes(net::Router& router, const Services& services);

}  // namespace fanlight::protocols
