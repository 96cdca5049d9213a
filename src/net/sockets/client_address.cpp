#include "net/sockets/client_address.h"

#include <algorithm>

namespace fanlight::net {
namespace {

// Parses one entry of X-Forwarded-For, to which some proxies add a port.
std::optional<IpAddress> parse_forwarded_hop(std::string_view hop) {
  if (hop.starts_with('[')) return IpAddress::parse(hop.substr(1, hop.find(']') - 1));
  return IpAddress::parse(std::ranges::count(hop, ':') == 1 ? hop.substr(0, hop.find(':')) : hop);
}

}  // namespace

bool is_trusted_proxy(const IpAddress& peer, const std::vector<std::string>& trusted_proxies) {
  return std::ranges::any_of(
      trusted_proxies, [&peer](const std::string& range) { return IpRange::parse(range)->holds(peer); });
}

IpAddress find_client_address(IpAddress peer, const HttpRequest& request,
                              const std::vector<std::string>& trusted_proxies) {
  for (auto hops = request.header_items("X-Forwarded-For");
       !hops.empty() && is_trusted_proxy(peer, trusted_proxies); hops.pop_back()) {
    const auto hop = parse_forwarded_hop(hops.back());
    if (!hop) break;
    peer = *hop;
  }
  return peer;
}

}  // namespace fanlight::net
