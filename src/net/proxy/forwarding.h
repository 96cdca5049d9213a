#pragma once

#include <optional>
#include <string>

#include "base/ip_address.h"
#include "config/config.h"
#include "config/upstream_url.h"
#include "net/proxy/response_reader.h"

// What a proxy does to the heads that pass through it. Each is written anew, with framing of our own, so
// that both sides agree with us on where a message ends.
namespace fanlight::net {

// How a request came to us.
struct Arrival {
  IpAddress peer;
  bool is_secure = false;
  std::optional<size_t> content_length;
};

// Fails with the answer, if the request must not be passed on.
[[nodiscard]] Result<void, HttpResponse> check_forwardable(const HttpRequest& request, bool has_body);

[[nodiscard]] std::string forwarded_request_head(const HttpRequest& request, const Arrival& arrival,
                                                 const config::UpstreamUrl& upstream,
                                                 const config::ServerConfig& config);

// `own_headers` are whole lines.
[[nodiscard]] std::string forwarded_response_head(const ResponseHead& head, std::string_view own_headers);

}  // namespace fanlight::net
