#pragma once

#include "net/http/http_server.h"
#include "protocols/services.h"
#include "protocols/sse/request.h"

namespace fanlight::protocols::sse {

// GET /api/events, and its preflight.
void add_routes(net::Router& router, const Services& services);

// Answers a request with a stream, for a reader who is already authenticated.
void start_stream(const Services& services, const StreamRequest& asked, const Asker& asker,
                  const net::HttpReply& reply, identity::PrincipalPtr principal);

}  // namespace fanlight::protocols::sse
