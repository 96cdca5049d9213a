#include "net/http/configured_routes.h"

#include <absl/strings/str_join.h>

#include "net/http/static_files.h"
#include "net/proxy/proxy.h"

namespace fanlight::net {

std::vector<Route> configured_routes(const std::vector<config::RouteConfig>& routes,
                                     ConnectionSet& connections) {
  std::vector<Route> made;
  for (const config::RouteConfig& config : routes) {
    Route route = config.upstreams.empty() ? static_files_route(config) : proxy_route(config, connections);
    // Match every spelling of the path, such as `/API` for `/api`. Otherwise a method that this route refuses
    // could reach the application through a route with a shorter prefix.
    if (!config.upstreams.empty() && !config.methods.empty())
      route.lenient_root = lenient_path(route.path).value_or(route.path);
    for (const std::string& method : config.methods) made.emplace_back(route).method = method;
    if (!config.methods.empty()) {
      route.take_over = nullptr;
      route.serve = [allowed = absl::StrJoin(config.methods, ", ")](const HttpRequest&,
                                                                    const HttpReply& reply) {
        reply.send(HttpResponse::text(405, "this path takes only " + allowed).with("Allow", allowed));
      };
    }
    made.push_back(std::move(route));
  }
  return made;
}

}  // namespace fanlight::net
