#pragma once

#include "protocols/rest/exchange.h"

namespace fanlight::protocols::rest {

// `write` has its kind and path, and says whether it is in bulk; the rest is in the request.
void serve_write(Exchange exchange, const net::HttpRequest& request, data::WriteRequest write);

}  // namespace fanlight::protocols::rest
