#pragma once

#include <memory>
#include <random>
#include <vector>

#include <absl/container/btree_set.h>

#include "base/monitoring/metrics.h"
#include "data/live/change_log.h"
#include "data/live/patch/patcher.h"
#include "data/live/patch/probe_shares.h"
#include "data/live/read_lane.h"
#include "data/live/reread_budget.h"
#include "data/live/route/clock_watch.h"
#include "data/live/steps/step_keeper.h"
#include "data/live/subscriptions/admission.h"
#include "data/live/subscriptions/registry.h"
#include "data/schema/watch.h"

namespace fanlight::data {

// Keeps live queries up to date, in rounds. A round takes a snapshot, waits for capture to catch up with it,
// and finds the queries that the newly visible commits may affect. Each such query is patched if that is sure
// to give the right result, and is otherwise read again. All reading is done in a round's snapshot, so a
// result is never newer than what capture has reported, nor older than the previous result.
//
// The first change starts a round at once; later ones gather while it runs.
class LiveEngine : Pinned {
 public:
  LiveEngine(net::Loop& loop, const config::Config& config, SchemaWatch& schemas);

  void use(const SchemaPtr& schema);
  void note_reachable(bool is_reachable);

  void subscribe(const SubscriberPtr& subscriber);
  void renew(const SubscriberPtr& subscriber, identity::IdentityPtr identity);
  void unsubscribe(const SubscriberPtr& subscriber);

  // These have one of the group's steps tell from which round on its results hold a commit. For its own
  // write, call expect_commit() before the commit is sent, and finish_write() in any case.
  void expect_commit(const StepGroupPtr& group, CommitTicket ticket, std::uint32_t transaction);
  void finish_write(const StepGroupPtr& group, CommitTicket ticket, bool has_committed);
  // Without a transaction, it waits for all that has committed by now.
  void await_commit(const StepGroupPtr& group, CommitTicket ticket, std::optional<std::uint32_t> transaction);

  // Whether a table may change without capture reporting it. If so, writers must pass the tables that they
  // wrote to note_written() after their commit.
  [[nodiscard]] bool misses_changes() const;
  void note_written(const std::vector<postgres::Oid>& tables);
  void note_unknown_writes();

  [[nodiscard]] std::string costs_json() const { return registry_.costs_json(loop_.now()); }
  [[nodiscard]] std::string subscribed_query_json(std::string_view id, std::string_view uid) const {
    return registry_.subscribed_query_json(id, uid);
  }

  // May be called from any thread.
  [[nodiscard]] Installation installation() const { return capture_->installation(); }

 private:
  void join(const SubscriberPtr& subscriber);
  void leave(const SubscriberPtr& subscriber);
  Async<> join_when_awake();
  void on_commit(Commit commit);
  void on_coverage(postgres::Oid table, Coverage coverage);
  void count_coverage() const;
  void tick();

  // Schedules a full read of the query, in a snapshot that is taken after this call.
  void invalidate(LiveQuery& query);
  void invalidate_readers_of(postgres::Oid table);
  void invalidate_written();

  // In engine_rounds.cpp.
  void hurry_round();
  void want_round();
  Async<> run_rounds();
  Async<> wait_for_turn();
  Async<bool> run_round();
  void read_afresh(LiveQuery& query);
  [[nodiscard]] const Counter* reason_to_read(const AffectedQuery& affected, ProbeShares& shares);
  [[nodiscard]] bool is_captured(const Shape& shape);
  void put_off(const std::vector<LiveQueryPtr>& queries);
  void count_settled_commits();

  // In engine_rechecks.cpp.
  void on_result(LiveQuery& query);
  void on_failure(LiveQuery& query, ReadFailure failure, Round round);
  Async<> retry_with_new_schema(LiveQueryPtr query, DataError error, Round round);
  void report(LiveQuery& query, DataError error, Round round);
  void recount_in_time(LiveQuery& query);
  void recheck_within(LiveQuery& query, Duration delay);
  void cancel_recheck(LiveQuery& query);
  void charge_if_pending(const LiveQuery& query);
  void reread_pending();

  net::Loop& loop_;
  const config::Config& config_;
  SchemaWatch& schemas_;
  Registry registry_{config_.live};
  LiveAdmission admission_;
  StepKeeper steps_{loop_};
  RowStore store_;
  ChangeLog changes_;
  SnapshotKeeper snapshots_;
  CurrentSnapshot current_;
  ReadLane reads_;
  ProbeRunner probes_;
  ClockWatch clocks_;
  std::unique_ptr<Capture> capture_;
  absl::flat_hash_map<postgres::Oid, Coverage> coverage_;
  SchemaPtr schema_;
  std::set<postgres::Oid> written_;  // tables written since the last round began

  absl::flat_hash_set<SubscriberPtr> early_;  // subscribers that wait for a current schema
  bool is_away_ = false;
  std::vector<LiveQueryPtr> invalidated_;

  absl::btree_set<std::pair<Instant, LiveQuery*>> rechecks_;
  RereadBudget rereads_{postgres::database_pulse(), config_.live.recheck_interval};
  std::minstd_rand jitter_;

  size_t last_round_commits_ = 0;
  size_t unsettled_commits_ = 0;
  Round last_round_ = 0;
  bool is_in_round_ = false;
  Instant earned_until_;
  bool is_round_awaited_ = false;  // a client waits for the next round to show its write
  Instant unhurried_until_;        // before then, not even such a round may start
  Task end_wait_;                  // set while the next round waits for its turn
  net::Timer turn_timer_{loop_, [this] { std::exchange(end_wait_, nullptr)(); }};
  net::Timer ticker_;
  Scope retries_;
  Scope rounds_;
};

}  // namespace fanlight::data
