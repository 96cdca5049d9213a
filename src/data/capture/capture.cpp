#include "data/capture/capture.h"

#include <deque>

#include "base/monitoring/log.h"
#include "data/capture/coverage_table.h"
#include "data/capture/install/installer.h"
#include "data/capture/install/report.h"
#include "data/capture/transaction.h"
#include "data/capture/trigger_log.h"
#include "data/capture/wal_stream.h"
#include "drivers/postgres/errors.h"
#include "drivers/postgres/pulse.h"

namespace fanlight::data {
namespace {

constexpr Duration busy_poll_interval = 5ms;
constexpr Duration idle_poll_interval = 40ms;
constexpr Duration stays_busy_for = 10ms;
// A wake-up comes only when its sender commits, so the log is still polled for a while after a commit.
constexpr Duration rests_after = 1s;
// A poll with this many commits means that more are sure to follow. Polling less often then leaves the
// database more time for the writers.
constexpr size_t commits_of_a_flood = 16;
constexpr Duration signature_interval = 250ms;
constexpr Duration round_patience = 5s;
constexpr Duration writers_interval = 25ms;
constexpr Duration slow_writers_interval = 500ms;  // once the writers have been awaited for this long
constexpr Duration position_interval = 5ms;
// Giving up on the stream has every query read again, so one that is behind but moving is waited for.
constexpr Duration longest_stream_stall = 2s;
constexpr Duration longest_stream_lag = 10s;
constexpr Duration stream_retry_pause = 200ms;
constexpr Duration refused_stream_pause = 10s;
constexpr int stream_failures_before_triggers = 3;

// Connects the parts of capture and does their I/O. It works in rounds, one at a time. Each is a single round
// trip that polls the trigger log, finds the position that the WAL stream must reach, and checks that no DDL
// has disturbed capture. All calls of catch_up() made before a round began share that round. There are no
// rounds while nothing changes in the database.
class DatabaseCapture final : public Capture {
 public:
  DatabaseCapture(net::Loop& loop, const config::DatabaseConfig& config, Callbacks callbacks)
      : loop_{loop},
        url_{config.unpooled_url()},
        on_commit_{std::move(callbacks.on_commit)},
        coverage_{std::move(callbacks.on_coverage)},
        report_{config.capture},
        rounds_{loop,
                {.url = url_, .patience = round_patience, .purpose = postgres::Purpose::rounds},
                {.on_notification = [this](int /*sender*/, std::string_view /*payload*/) { on_wake_up(); }}},
        pruner_{loop, {.url = url_}},
        installer_{loop,
                   config,
                   {.on_plan = [this](const CapturePlan& plan) { apply(plan); },
                    .on_failure = [this](const postgres::DatabaseError& error) { report_.tell(error); }}},
        round_timer_{loop, [this] { on_round_timer(); }},
        lag_timer_{loop, [this] { press_stream(); }},
        stream_timer_{loop, [this] { installer_.survey_now(); }} {}

  void watch(std::set<postgres::Oid> tables) override {
    coverage_.watch(tables);
    installer_.watch(std::move(tables));
  }

  void catch_up(Task done) override {
    callers_.push_back(std::move(done));
    hurry();
  }

  [[nodiscard]] Installation installation() const override { return installer_.installation(); }

 private:
  struct StreamWait {
    Lsn horizon = 0;
    Instant deadline;
    std::vector<Task> callers;
  };

  // Starts a round as soon as possible. It posts a task, since a timer would add a millisecond.
  void hurry() {
    if (std::exchange(is_hurried_, true) || !round_.is_idle()) return;
    loop_.post([this] { start_round(); });
  }

  // Any database role can send a NOTIFY, so notifications start at most one poll for each wake-up that we
  // asked for.
  void on_wake_up() {
    if (std::exchange(awaits_wake_up_, false)) hurry();
  }

  void apply(const CapturePlan& plan) {
    report_.tell(plan);
    coverage_.apply(plan);
    if (stream_ && (has_stream_failed_ || !plan.wants_stream)) {
      give_up_on_stream();
      stream_.reset();
    }
    if (!stream_ && plan.wants_stream && loop_.now() >= next_stream_at_) open_stream();
    changes_.forget();
    round_timer_.start(0ms);
  }

  void report(Commit commit) {
    std::erase_if(commit.tables,
                  [this](const TableChange& each) { return !coverage_.is_watched(each.table); });
    if (!commit.tables.empty()) on_commit_(std::move(commit));
  }

  void on_round_timer() {
    if (!round_.is_idle()) return;
    if (const auto time = changes_.unchanged_until()) log_.note_unchanged_until(*time);
    is_round_due(loop_.now()) ? start_round() : schedule_round();
  }

  [[nodiscard]] bool is_round_due(Instant now) const {
    if (changes_.has_news(now) || are_writers_due(now) || (stream_ && stream_->is_slot_check_due(now)))
      return true;
    if (coverage_.routes(CaptureMethod::trigger).empty()) return log_.is_following();
    return now < busy_until_ + rests_after || !awaits_wake_up_ || !rounds_.is_open() || !log_.may_rest(now);
  }

  [[nodiscard]] bool are_writers_due(Instant now) const {
    const bool is_long = coverage_.stamp() == awaited_stamp_ && now - awaited_since_ > slow_writers_interval;
    return coverage_.waits_for_writers() &&
           now - writers_seen_at_ >= (is_long ? slow_writers_interval : writers_interval);
  }

  void start_round() {
    if (round_.is_idle()) round_.spawn(run_round());
  }

  Async<> run_round() {
    const Instant now = loop_.now();
    const bool asks_for_wake_up = !std::exchange(is_hurried_, false) && !is_flooded_;
    const ChangeRoutes& logged = coverage_.routes(CaptureMethod::trigger);
    if (logged.empty()) stop_log();
    const CoverageTable::Stamp stamp = coverage_.stamp();
    std::vector<Task> callers = std::exchange(callers_, {});
    const bool has_full_wal = coverage_.has_full(CaptureMethod::wal);
    if (!has_full_wal && !coverage_.has_full(CaptureMethod::trigger)) finish(std::exchange(callers, {}));
    if (coverage_.relations().empty()) {
      if (is_hurried_) schedule_round();
      co_return;
    }

    // A round has only the statements that are due.
    postgres::StatementHandle poll, horizon, signatures, writers, slot;
    postgres::Batch batch = begin_capture_transaction(true);
    if (!logged.empty()) poll = batch.add(log_.poll(logged, now, asks_for_wake_up));
    awaits_wake_up_ |= asks_for_wake_up;
    if (has_full_wal && !callers.empty()) horizon = batch.add(WalStream::horizon_query());
    if (!callers.empty() || !poll || now - signatures_checked_at_ >= signature_interval) {
      signatures_checked_at_ = now;
      changes_.note_look();
      signatures = batch.add(signatures_query(coverage_.relations()));
    }
    // The writers are looked up on this connection, so that the look-up follows every poll that did not yet
    // include the waiting table.
    if (are_writers_due(now)) {
      if (std::exchange(awaited_stamp_, stamp) != stamp) awaited_since_ = now;
      writers_seen_at_ = now;
      writers = batch.add(coverage_.writers_query());
    }
    if (stream_ && stream_->is_slot_check_due(now)) slot = batch.add(stream_->check_slot(now));
    if (poll && (!log_.is_following() || !rounds_.is_open())) batch.add({"listen fanlight"});

    const postgres::BatchResult result = co_await rounds_.run(end_capture_transaction(std::move(batch)));
    if (result.error) {
      report_.tell(*result.error);
      changes_.forget();
      stop_log();
      coverage_.restart_all();
      finish(std::move(callers));
    } else {
      if (signatures && coverage_.check_signatures(stamp, read_signatures(result[signatures])))
        installer_.survey_now();
      if (poll) take_poll(result[poll]);
      if (writers) coverage_.take_writers(stamp, result[writers]);
      if (slot && stream_ && result[slot].size() > 0) drop_greedy_stream();
      finish_at(horizon ? WalStream::read_horizon(result[horizon]) : 0, std::move(callers));
    }
    schedule_round();
  }

  void finish_at(Lsn horizon, std::vector<Task> callers) {
    if (!coverage_.has_full(CaptureMethod::wal) || stream_->position() >= horizon)
      return finish(std::move(callers));
    stream_waits_.push_back({horizon, loop_.now() + longest_stream_lag, std::move(callers)});
    if (stream_waits_.size() > 1) return;
    stream_moved_at_ = loop_.now();
    lag_timer_.repeat(position_interval);
  }

  void schedule_round() {
    if (is_hurried_) return loop_.post([this] { start_round(); });
    if (!log_.is_following()) {
      const bool is_waiting = coverage_.waits_for_writers() && rounds_.is_open();
      return round_timer_.start(is_waiting ? writers_interval : signature_interval);
    }
    round_timer_.start(loop_.now() < busy_until_ && !is_flooded_ ? busy_poll_interval : idle_poll_interval);
  }

  static void finish(std::vector<Task> callers) {
    for (Task& done : callers) done();
  }

  void take_poll(const postgres::Rows& rows) {
    const Instant now = loop_.now();
    TriggerLog::Outcome outcome = log_.take(rows, coverage_.routes(CaptureMethod::trigger), now);
    if (outcome.has_gap) {
      coverage_.set_running(CaptureMethod::trigger, false);
      coverage_.set_running(CaptureMethod::trigger, log_.is_following());
    }
    is_flooded_ = outcome.commits.size() >= commits_of_a_flood;
    if (!outcome.commits.empty()) busy_until_ = now + stays_busy_for;
    for (Commit& commit : outcome.commits) report(std::move(commit));
    if (auto pruning = is_pruning_ ? std::nullopt : log_.pruning(now)) {
      is_pruning_ = true;
      pruner_.run(capture_transaction({std::move(*pruning)}, true),
                  [this](const postgres::BatchResult& result) {
                    is_pruning_ = false;
                    if (result.error) report_.tell(*result.error);
                  });
    }
  }

  void stop_log() {
    log_.reset();
    coverage_.set_running(CaptureMethod::trigger, false);
  }

  // Called only after a successful survey, so that repeated failures point to replication and not to an
  // outage.
  void open_stream() {
    has_stream_failed_ = false;
    stream_.emplace(
        loop_, url_, coverage_.routes(CaptureMethod::wal),
        WalStream::Callbacks{
            .on_start =
                [this] {
                  installer_.set_stream_fault("");
                  resume_stream();
                },
            .on_commit = [this](Commit commit) { report(std::move(commit)); },
            .on_progress = [this] { on_stream_progress(); },
            .on_failure = [this](const postgres::DatabaseError& error) { on_stream_failure(error); }});
  }

  // A slot keeps all WAL since the oldest open transaction first wrote. The next one cannot be created before
  // that transaction has ended, and keeps only what is written meanwhile.
  void drop_greedy_stream() {
    log::warning(
        "the replication slot held more WAL than max_wal_size, and was dropped; look for a transaction that "
        "has long been open");
    give_up_on_stream();
    stream_.reset();
    installer_.survey_now();
  }

  void resume_stream() {
    lagging_until_.reset();
    coverage_.set_running(CaptureMethod::wal, true);
    round_timer_.start(0ms);
  }

  void on_stream_progress() {
    stream_failures_ = 0;
    stream_moved_at_ = loop_.now();
    if (lagging_until_ && stream_->position() >= *lagging_until_) resume_stream();
    while (!stream_waits_.empty() && stream_waits_.front().horizon <= stream_->position()) {
      finish(std::move(stream_waits_.front().callers));
      stream_waits_.pop_front();
    }
    if (stream_waits_.empty()) lag_timer_.stop();
  }

  void press_stream() {
    if (loop_.now() < std::min(stream_waits_.front().deadline, stream_moved_at_ + longest_stream_stall))
      return stream_->ask_position();
    const Lsn horizon = stream_waits_.back().horizon;
    give_up_on_stream();
    lagging_until_ = horizon;
  }

  void on_stream_failure(const postgres::DatabaseError& error) {
    has_stream_failed_ = true;
    give_up_on_stream();
    if (stream_->has_started()) log::warning("replication was interrupted: {}", postgres::loggable(error));
    const bool is_refused = ++stream_failures_ >= stream_failures_before_triggers;
    if (is_refused) installer_.set_stream_fault(postgres::loggable(error));
    const Duration pause = is_refused ? refused_stream_pause : stream_retry_pause;
    // The loop's timers may fire a little early by this clock.
    next_stream_at_ = loop_.now() + pause / 2;
    stream_timer_.start(pause);
  }

  void give_up_on_stream() {
    lagging_until_.reset();
    lag_timer_.stop();
    coverage_.set_running(CaptureMethod::wal, false);
    for (StreamWait& wait : std::exchange(stream_waits_, {})) finish(std::move(wait.callers));
  }

  net::Loop& loop_;
  std::string url_;
  Callback<Commit> on_commit_;
  CoverageTable coverage_;
  CaptureReport report_;
  postgres::DatabaseSession rounds_;
  postgres::DatabaseSession pruner_;
  Installer installer_;

  std::vector<Task> callers_;  // catch_up() callbacks that wait for the next round
  bool is_hurried_ = false;
  Instant signatures_checked_at_;
  postgres::PulseReader changes_;
  Instant writers_seen_at_;
  CoverageTable::Stamp awaited_stamp_ = 0;
  Instant awaited_since_;

  TriggerLog log_;
  Instant busy_until_;
  bool is_flooded_ = false;
  bool awaits_wake_up_ = false;
  bool is_pruning_ = false;

  std::optional<WalStream> stream_;
  std::deque<StreamWait> stream_waits_;
  Instant stream_moved_at_;
  std::optional<Lsn> lagging_until_;
  bool has_stream_failed_ = false;
  int stream_failures_ = 0;
  Instant next_stream_at_;

  net::Timer round_timer_;
  net::Timer lag_timer_;
  net::Timer stream_timer_;
  Scope round_;
};

}  // namespace

std::unique_ptr<Capture> start_capture(net::Loop& loop, const config::DatabaseConfig& config,
                                       Capture::Callbacks callbacks) {
  return std::make_unique<DatabaseCapture>(loop, config, std::move(callbacks));
}

}  // namespace fanlight::data
