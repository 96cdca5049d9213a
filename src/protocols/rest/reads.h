#pragma once

#include "protocols/rest/exchange.h"

namespace fanlight::protocols::rest {

// Answers with a list, a row or a count. `read` has its kind, dialect and path; the rest is in the request.
void serve_read(Exchange exchange, const net::HttpRequest& request, data::QueryRequest read);

}  // namespace fanlight::protocols::rest
