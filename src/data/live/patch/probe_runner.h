#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "data/live/subscriptions/live_query.h"
#include "drivers/postgres/pool.h"

namespace fanlight::data {

// One short statement for one live query, in a held snapshot.
struct Probe {
  LiveQueryPtr asker;  // the probe runs as this query's identity, or as the login role if null
  QueryPtr query;
  std::string snapshot;
  std::shared_ptr<const postgres::Statement> statement;
  // Receives the rows. Called only if the statement succeeded and the transaction's row-level security checks
  // passed.
  absl::AnyInvocable<void(const postgres::Rows&)> take;
};

// Runs many probes in few transactions, on a few sessions at once. A probe that fails or is too slow aborts
// the others in its transaction, so its query is left out of probing for a while and is read in full instead.
class ProbeRunner : Pinned {
 public:
  ProbeRunner(net::Loop& loop, const config::Config& config);

  // Only one run may be in progress. `done` is called after the last answer, or at once if `probes` is empty.
  void run(std::vector<Probe> probes, Task done);

  [[nodiscard]] bool leaves_out(const LiveQuery& query) const;

  void forget_statements() { pool_.forget_statements(); }

 private:
  struct Group;

  void submit(std::shared_ptr<Group> group);
  void finish(Group& group, const postgres::BatchResult& result);
  void blame(const Group& group, const postgres::BatchResult& result);
  void give_up();

  Duration patience_;
  std::string_view time_zone_;
  postgres::Pool pool_;
  std::vector<std::shared_ptr<Group>> unanswered_;
  absl::flat_hash_map<std::string, Instant> slow_users_;  // user id -> when probing resumes
  Task done_;
  net::Timer watchdog_;
};

}  // namespace fanlight::data
