#pragma once

#include <string>
#include <vector>

#include "base/ip_address.h"
#include "net/http/http.h"

namespace fanlight::net {

[[nodiscard]] bool is_trusted_proxy(const IpAddress& peer, const std::vector<std::string>& trusted_proxies);

// Who sent the request that came from `peer`. X-Forwarded-For is followed backwards for as long as the one
// who wrote the entry is a trusted proxy; what stands before that is the client's own invention.
[[nodiscard]] IpAddress find_client_address(IpAddress peer, const HttpRequest& request,
                                            const std::vector<std::string>& trusted_proxies);

}  // namespace fanlight::net
