#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "data/live/subscriptions/live_query.h"
#include "drivers/postgres/pool.h"

namespace fanlight::data {

// One short statement for one live query, in a held snapshot.
struct Probe {
  LiveQueryPtr asker;  // whose identity it runs as; null to look as the login
  QueryPtr query;
  std::string snapshot;
  std::shared_ptr<const postgres::Statement> statement;
  // Called only if the statement succeeded, and row-level security bound it.
  absl::AnyInvocable<void(const postgres::Rows&)> take;
};

// Runs many probes in few transactions, on a few sessions at once. A probe that fails or dawdles takes the
// others of its transaction with it, so its asker is marked to be left out for a while.
class ProbeRunner : Pinned {
 public:
  ProbeRunner(net::Loop& loop, const config::Config& config);

  // One run at a time. `done` follows the last answer, at once if there is nothing to ask.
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
  absl::flat_hash_map<std::string, Instant> slow_users_;  // and until when they are left out
  Task done_;
  net::Timer watchdog_;
};

}  // namespace fanlight::data
