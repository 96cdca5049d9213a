#pragma once

#include "net/http/http_server.h"
#include "protocols/services.h"

namespace fanlight::protocols::realweb {

// The socket, its client script, and the control calls under /flashlin/realweb.
void add_routes(net::Router& router, const Services& services);

}  // namespace fanlight::protocols::realweb
