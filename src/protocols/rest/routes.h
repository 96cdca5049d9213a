#pragma once

#include "net/http/http_server.h"
#include "protocols/services.h"

// The collections over HTTP, under /api/data.
namespace fanlight::protocols::rest {

// Only for a server that has a database.
void add_routes(net::Router& router, const Services& services);

}  // namespace fanlight::protocols::rest
