#include "protocols/control/monitoring.h"

#include "base/monitoring/metrics.h"
#include "protocols/control/guard.h"

namespace fanlight::protocols {
namespace {

const Gauge ready_gauge{"fanlight_ready", "1 while /readyz passes, else 0."};

net::HttpResponse report_metrics(const Services& services, const net::HttpRequest& /*request*/) {
  ready_gauge.set(services.why_unready().empty() ? 1 : 0);
  // Dashboards that were made for RealWeb keep working.
  std::map<std::string, std::string> realweb_names;
  for (const std::string name :
       {"connections", "channels", "published_total", "delivered_total", "slow_disconnects_total"}) {
    realweb_names["fanlight_" + name] = "flashlin_realweb_" + name;
  }
  return net::HttpResponse::of(200, "text/plain; version=0.0.4; charset=utf-8", render_metrics(realweb_names))
      .with("Cache-Control", "no-store");
}

}  // namespace

void add_monitoring_routes(net::Router& router, const Services& services) {
  router.get("/metrics", std::bind_front(report_metrics, std::cref(services)),
             std::bind_front(check_monitoring, std::cref(services.config.server)));
  router.get("/healthz", [](const net::HttpRequest&) { return net::HttpResponse::text(200, "ok"); });
  router.get("/readyz", [&services](const net::HttpRequest&) {
    const std::string_view cause = services.why_unready();
    return cause.empty() ? net::HttpResponse::text(200, "ready")
                         : net::HttpResponse::text(503, std::string{cause});
  });
}

}  // namespace fanlight::protocols
