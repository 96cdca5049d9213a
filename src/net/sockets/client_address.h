#pragma once

#include <string>
#include <vector>

#include "base/ip_address.h"
#include "net/http/http.h"

namespace fanlight::net {

[[nodiscard]] bool is_trusted_proxy(const IpAddress& peer, const std::vector<std::string>& trusted_proxies);

// The address of the client whose request came from `peer`. X-Forwarded-For is read from right to left for as
// long as each entry was written by a trusted proxy. Entries further left could be forged by the client.
[[nodiscard]] IpAddress find_client_address(IpAddress peer, const HttpRequest& request,
                                            const std::vector<std::string>& trusted_proxies);

}  // namespace fanlight::net
