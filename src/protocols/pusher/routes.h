#pragma once

#include "net/http/http_server.h"
#include "protocols/services.h"

// Pusher Channels, protocol 7. Each app is a realm of the hub, and signatures take the place of tokens.
namespace fanlight::protocols::pusher {

class Apps;

// The socket under /app, and each app's API under /apps.
void add_routes(net::Router& router, const Services& services, Apps& apps);

}  // namespace fanlight::protocols::pusher
