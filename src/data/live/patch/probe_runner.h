#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/fairness/owner_memo.h"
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

  // Only one run may be in progress. It ends after the last answer, or when the answers have stopped coming.
  Async<> run(std::vector<Probe> probes);

  [[nodiscard]] bool leaves_out(const LiveQuery& query) const;
  // How long a probe of the query will take, going by its owner's slowest of late and its own last read.
  [[nodiscard]] Instant::duration expected_time(const LiveQuery& query) const;

  void forget_statements() { pool_.forget_statements(); }

 private:
  // The probes of one transaction.
  using Group = std::vector<Probe>;

  struct Run {
    size_t unanswered = 0;
    Task end;  // null once the run has ended
  };

  Async<> run_group(Group group, std::shared_ptr<Run> run);
  void blame(const Group& group, const std::vector<postgres::StatementHandle>& statements,
             const postgres::BatchResult& result);

  net::Loop& loop_;
  Duration patience_;
  std::string_view time_zone_;
  postgres::Pool pool_;
  OwnerMemo<bool> slow_owners_;  // left out, since one of their probes timed out
  OwnerMemo<Instant::duration> probe_times_;
  size_t groups_begun_ = 0;
  std::shared_ptr<Run> run_;
  net::Timer watchdog_;
  Scope scope_;
};

}  // namespace fanlight::data
