#include "protocols/console/reports.h"

#include <sys/utsname.h>

#include <fmt/core.h>

#include "base/text.h"
#include "identity/clients/refusals.h"
#include "net/resources.h"

namespace fanlight::protocols::console {
namespace {

std::string host_name() {
  utsname system{};
  ::uname(&system);
  return escape_controls(system.nodename);
}

}  // namespace

Reports::Reports(const config::Config& config, const identity::ConnectionLimit& connection_limit,
                 data::DataService* database, std::function<std::string_view()> why_unready)
    : identity_{json_object("id", fmt::format("{:016x}", connection_limit.node()), "host", host_name(),
                            "version", FANLIGHT_VERSION, "workers", config.server.threads, "max_connections",
                            connection_limit.limit())},
      database_{database},
      why_unready_{std::move(why_unready)} {}

void Reports::answer(Json question, Callback<std::string> done) const {
  const Json about = question["about"];
  if (about.equals("status")) return done(status_json());
  if (about.equals("refusals"))
    return done(identity::recent_refusals_json(question["search"].as_string().value_or(""),
                                               question["field"].as_string().value_or("")));
  about.equals("live") && database_ != nullptr ? database_->report_costs(std::move(done)) : done("null");
}

std::string Reports::status_json() const {
  JsonText status = identity_;
  status.add("uptime", to_seconds(monotonic_now() - started_), "memory", net::resident_memory(), "unready",
             why_unready_(), "metrics",
             raw_json(metrics_json({"fanlight_connections", "fanlight_channels", "fanlight_published_total",
                                    "fanlight_delivered_total", "fanlight_delivery_latency_seconds",
                                    "fanlight_slow_readers", "fanlight_slow_disconnects_total",
                                    "fanlight_refusals_total", "fanlight_live_subscriptions",
                                    "fanlight_capture_lag_seconds", "fanlight_database_statements_total",
                                    "fanlight_database_busy_seconds_total"})));
  return status;
}

}  // namespace fanlight::protocols::console
