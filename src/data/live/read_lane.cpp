#include "data/live/read_lane.h"

#include <algorithm>

#include "data/budget.h"
#include "data/live/steps.h"

namespace fanlight::data {
namespace {

// Once this many users' reads have hit a table lock, other reads of those tables are put off, so that they do
// not occupy sessions only to hit the same lock.
constexpr size_t users_that_prove_a_lock = 3;
constexpr auto pause_after_lock = 300ms;
constexpr auto lock_memory = 2s;

// Whether the last result was a first page with room to spare. If so, the next one will most likely be short
// too, and its length gives the total without a count.
bool was_short(const LiveQuery& live) {
  const Query& query = live.query();
  return live.page && query.wants_rows && query.short_page_is_total && query.offset == 0 &&
         live.page->rows.size() + 1 < query.limit;
}

}  // namespace

struct ReadLane::Attempt {
  LiveQueryPtr query;
  Round round = 0;
  std::unique_ptr<QueryRead> read;
  std::optional<std::uint64_t> total;  // set if the total is known without counting
  bool reuses_total = false;
  bool expects_short_page = false;
  bool finds_clause = false;
};

ReadLane::ReadLane(net::Loop& loop, const config::Config& config, const CurrentSnapshot& current,
                   Registry& registry, RowStore& store, Callbacks callbacks)
    : config_{config},
      current_{current},
      registry_{registry},
      store_{store},
      callbacks_{std::move(callbacks)},
      pool_{loop, direct_sessions(config.database), SessionBudget{config.database.pool_size}.live_reads,
            postgres::Pool::Waiting::unbounded} {}

void ReadLane::read(LiveQuery& query, std::optional<std::uint64_t> total) {
  using enum LiveQuery::Reading;
  if (query.is_refused || query.is_abandoned()) return;
  query.known_total = query.reading == no ? total : std::nullopt;
  if (query.reading == running) query.reading = running_but_outdated;
  if (query.reading != no) return;
  query.reading = queued;
  ++attempts_;
  const auto attempt = std::make_shared<Attempt>(Attempt{query.shared_from_this()});
  // A query with only one user waits in that user's queue. Queries that several users share have a separate
  // queue, so that they do not wait behind any one user's reads.
  const std::string& uid = (*query.subscribers.begin())->identity->uid;
  const bool is_common = query.identity->stands_for_all &&
                         std::ranges::any_of(query.subscribers, [&uid](const SubscriberPtr& each) {
                           return each->identity->uid != uid;
                         });
  pool_.run(
      is_common ? std::string(1, '\0') : uid, [this, attempt] { return start(*attempt); },
      [this, attempt](const postgres::BatchResult& result) {
        finish(*attempt, result);
        end_attempt();
      });
}

void ReadLane::end_attempt() {
  if (--attempts_ == 0) callbacks_.on_idle();
}

bool ReadLane::is_locked(const Shape& shape) {
  const Instant now = monotonic_now();
  std::erase_if(locks_, [now](const auto& entry) { return entry.second.last_met + lock_memory < now; });
  const auto lock = locks_.find(shape.version);
  return lock != locks_.end() && lock->second.met_by.size() >= users_that_prove_a_lock &&
         now < lock->second.last_met + pause_after_lock;
}

postgres::Batch ReadLane::start(Attempt& attempt) {
  LiveQuery& live = *attempt.query;
  const bool must_wait = is_locked(*live.shape);
  if (live.is_abandoned() || current_.snapshot.empty() || must_wait) {
    using enum ReadFailure::Remedy;
    live.reading = LiveQuery::Reading::no;
    if (!live.is_abandoned())
      callbacks_.on_failure(
          live,
          must_wait ? collection_is_changing(unlocking) : ReadFailure{database_unavailable(), new_snapshot},
          current_.round);
    end_attempt();
    return {};
  }
  live.reading = LiveQuery::Reading::running;
  live.clause_is_outdated = false;
  attempt.round = current_.round;
  attempt.reuses_total = live.may_reuse_total(config_.live);
  attempt.total = attempt.reuses_total ? live.page->total : std::exchange(live.known_total, std::nullopt);
  attempt.expects_short_page = !attempt.total && was_short(live);
  attempt.finds_clause = live.shape->keyed_table != 0 && !live.policy_clause && !live.has_no_clause &&
                         !policy_facts_of(live.query(), live.identity->role).routing_sql.empty();
  const bool counts =
      !std::exchange(live.skips_next_count, false) && !attempt.total && !attempt.expects_short_page;
  attempt.read =
      std::make_unique<QueryRead>(*live.shape->query, live.identity,
                                  ReadTransaction::Options{config_.database.statement_timeout,
                                                           config_.database.time_zone, current_.snapshot},
                                  QueryRead::Extent{counts, live.shape->window_size, attempt.finds_clause});
  read_steps.add();
  return attempt.read->batch();
}

void ReadLane::finish(const Attempt& attempt, const postgres::BatchResult& result) {
  using enum ReadFailure::Remedy;
  LiveQuery& live = *attempt.query;
  live.shape->cost.add_read(result.took);
  if (live.is_abandoned()) return;
  bool reads_again =
      std::exchange(live.reading, LiveQuery::Reading::no) == LiveQuery::Reading::running_but_outdated;
  auto reading = attempt.read ? attempt.read->interpret(result)
                              : fail_with(ReadFailure{database_unavailable(), patience});
  const ReadFailure::Remedy remedy = reading ? none : reading.error().remedy;
  if (remedy == unlocking) {
    Lock& lock = locks_[live.shape->version];
    lock.met_by.insert((*live.subscribers.begin())->identity->uid);
    lock.last_met = monotonic_now();
  } else {
    locks_.erase(live.shape->version);
  }
  live.skips_next_count = remedy == no_count;
  live.has_no_clause |= remedy == no_clause;

  if (remedy == no_count || remedy == no_clause ||
      (reading && attempt.expects_short_page && !reading->total && live.query().wants_total)) {
    reads_again = true;
    live.page.reset();
  } else if (reading) {
    accept(attempt, std::move(*reading));
  } else {
    callbacks_.on_failure(live, std::move(reading.error()), attempt.read ? attempt.round : current_.round);
  }
  if (reads_again) read(live);
}

void ReadLane::accept(const Attempt& attempt, Reading reading) {
  LiveQuery& live = *attempt.query;
  const Query& query = live.query();
  store_.intern(reading.rows);
  Page page{*live.shape->query, std::move(reading.rows), reading.total ? reading.total : attempt.total};
  if (attempt.reuses_total && (!reading.total || reading.total >= query.limit)) {
    page.total = attempt.total;
    page.total_as_of = live.counted_at;
  } else {
    live.counted_at = wall_now();
  }

  live.window.reset();
  if (live.shape->why_not_patched.empty()) {
    const size_t count = page.rows.size();
    const bool is_complete = count < live.shape->window_size || query.kind == Query::Kind::one ||
                             (!page.total_as_of && page.total == count);
    const WindowPtr window = store_.intern(Window{std::move(page.rows), is_complete});
    page.rows = page_rows(query, *window);
    if (page.total || !query.wants_total) live.window = window;
  }
  if (attempt.finds_clause && !live.clause_is_outdated)
    registry_.set_policy_clause(live, std::move(reading.policy_clause));
  live.page = store_.intern(std::move(page));
  live.publish(live.page, attempt.round);
  callbacks_.on_result(live);
}

}  // namespace fanlight::data
