#pragma once

#include <functional>

#include "base/json_writer.h"
#include "config/config.h"
#include "data/data_service.h"
#include "identity/clients/connection_limit.h"

namespace fanlight::protocols::console {

// Answers the console's questions about this node. The console may be open on another node. May be called
// from any thread.
class Reports : Pinned {
 public:
  // `database` is null if there is none.
  Reports(const config::Config& config, const identity::ConnectionLimit& connection_limit,
          data::DataService* database, std::function<std::string_view()> why_unready);

  // The question's `about` is "status", "live" or "refusals". A "refusals" question takes a `search` and a
  // `field`.
  void answer(Json question, Callback<std::string> done) const;

 private:
  [[nodiscard]] std::string status_json() const;

  JsonText identity_;  // the part of the status that never changes
  Instant started_ = monotonic_now();
  data::DataService* database_;
  std::function<std::string_view()> why_unready_;
};

}  // namespace fanlight::protocols::console
