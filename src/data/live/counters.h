#pragma once

#include <array>

#include "base/monitoring/metrics.h"

namespace fanlight::data {

inline Counter step_counter(const std::string& step) {
  return {"fanlight_live_steps_total",
          "What was done to keep live queries up to date, by step.",
          {{"step", step}}};
}

inline const Counter skip_steps = step_counter("skip");    // live queries that a change did not concern
inline const Counter share_steps = step_counter("share");  // subscribers served by another's read or probe
inline const Counter probe_steps = step_counter("probe");
inline const Counter read_steps = step_counter("read");
inline const Counter rest_steps =
    step_counter("rest");  // reads that were left out, since they keep timing out

inline Counter route_counter(const std::string& route) {
  return {"fanlight_live_routes_total",
          "Times that a changed row was traced through one place that reads its table, by where that led.",
          {{"route", route}}};
}

inline const std::array anchored_routes{route_counter("identity"), route_counter("page"),
                                        route_counter("filter")};  // by AnchorKind
inline const Counter unchanged_routes = route_counter("unchanged");
inline const Counter routes_to_nobody = route_counter("nobody");
inline const Counter routes_to_all = route_counter("all");
inline const Counter clock_routes = route_counter("clock");

inline Counter fallback_counter(const std::string& reason) {
  return {"fanlight_live_fallbacks_total",
          "Changes that a live query was read again for, by why no cheaper step would do.",
          {{"reason", reason}}};
}

inline const Counter fallback_unkeyed = fallback_counter("unkeyed");
inline const Counter fallback_many_rows = fallback_counter("many_rows");
inline const Counter fallback_unpatchable = fallback_counter("unpatchable");
inline const Counter fallback_unsettled = fallback_counter("unsettled");
inline const Counter fallback_probe_failed = fallback_counter("probe_failed");
inline const Counter fallback_over_share = fallback_counter("over_share");
inline const Counter fallback_out_of_spares = fallback_counter("out_of_spares");

}  // namespace fanlight::data
