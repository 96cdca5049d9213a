#pragma once

#include <optional>
#include <string>

#include "base/ip_address.h"
#include "config/config.h"
#include "config/url.h"
#include "net/proxy/response_reader.h"

// Rewrites the heads of the requests and responses that pass through the proxy. Each is written anew, with
// our own framing headers, so that both sides agree with us on where a message ends.
namespace fanlight::net {

// How a request came to us.
struct Arrival {
  IpAddress peer;
  bool is_secure = false;
  std::optional<size_t> content_length;
};

// If the request must not be passed on, fails with the response to send instead.
[[nodiscard]] Result<void, HttpResponse> check_forwardable(const HttpRequest& request, bool has_body);

[[nodiscard]] std::string forwarded_request_head(const HttpRequest& request, const Arrival& arrival,
                                                 const config::Url& upstream,
                                                 const config::ServerConfig& config);

// `own_headers` are added to the head. They must be whole lines, each ending in CRLF.
[[nodiscard]] std::string forwarded_response_head(const ResponseHead& head, std::string_view own_headers);

}  // namespace fanlight::net
