#pragma once

#include "net/http/http_server.h"
#include "protocols/services.h"

namespace fanlight::protocols::rebase {

// The socket. It takes only upgrade requests, so a page may have the same path.
void add_routes(net::Router& router, const Services& services);

}  // namespace fanlight::protocols::rebase
