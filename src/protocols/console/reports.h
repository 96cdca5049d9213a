#pragma once

#include <functional>

#include "base/json/json_writer.h"
#include "data/data_service.h"
#include "protocols/services.h"

namespace fanlight::protocols::console {

// Answers the console's questions about this node. The console may be open on another node. May be called
// from any thread.
class Reports : Pinned {
 public:
  // `database` is null if there is none.
  Reports(const config::Config& config, const identity::ConnectionLimit& connection_limit,
          identity::Directory& directory, data::DataService* database,
          std::function<std::string_view()> why_unready);

  // The question's `about` says what is asked, and which other fields it has:
  //   status
  //   refusals     search, user, channel, realm
  //   connections  user, roles_claim
  //   live
  //   subscriber   id, user
  void answer(Json question, Callback<std::string> done) const;

 private:
  [[nodiscard]] std::string status_json() const;

  JsonText identity_;  // the part of the status that never changes
  Instant started_ = monotonic_now();
  identity::Directory& directory_;
  data::DataService* database_;
  std::function<std::string_view()> why_unready_;
};

// Asks every node the question. `done` runs on this worker.
void gather_reports(const Services& services, const Reports& reports, std::string question,
                    Callback<cluster::Replies> done);

// Lets the other nodes ask for this node's reports. Call it before the cluster starts.
void share_reports(cluster::Cluster& cluster, const Reports& reports);

}  // namespace fanlight::protocols::console
