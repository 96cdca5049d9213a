#include "net/proxy/proxy.h"

#include "net/proxy/exchange.h"

namespace fanlight::net {

Route proxy_route(const config::RouteConfig& config, ConnectionSet& connections) {
  const auto upstreams = std::make_shared<UpstreamRing>();
  for (const std::string& url : config.upstreams)
    upstreams->all.emplace_back(connections, *config::parse_upstream_url(url));
  return {.path = config.path,
          .reach = Route::Reach::subtree,
          .take_over = [upstreams, &limits = connections.config()](Connection& client, HttpParser parser) {
            const auto exchange =
                std::make_shared<ProxyExchange>(client, std::move(parser), upstreams, limits);
            client.hand_to(exchange);
            exchange->start();
          }};
}

}  // namespace fanlight::net
