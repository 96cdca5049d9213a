#include "data/live/read_lane.h"

#include <algorithm>

#include "data/budget.h"
#include "data/live/counters.h"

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

// Each socket has its own copy of its identity. Sockets take turns, since many visitors may share an address.
Owner socket_of(const LiveQuery& live) {
  return live.is_abandoned() ? Owner{} : owner_named("socket", (*live.subscribers.begin())->identity.get());
}

}  // namespace

ReadLane::ReadLane(net::Loop& loop, const config::Config& config, const CurrentSnapshot& current,
                   RowStore& store, Callbacks callbacks)
    : loop_{loop},
      config_{config},
      current_{current},
      store_{store},
      callbacks_{std::move(callbacks)},
      pool_{loop, direct_sessions(config.database, postgres::Purpose::live_reads),
            SessionBudget{config.database.pool_size}.live_reads, postgres::Pool::Waiting::unbounded} {}

void ReadLane::read(LiveQuery& query, std::optional<std::uint64_t> total) {
  if (query.is_abandoned()) return;
  query.known_total = query.progress.is_reading() ? std::nullopt : total;
  query.staleness.note_change(current_.round);
  if (!query.progress.want_read()) return;
  query.shape->sites->take_page(query);
  scope_.spawn(keep_reading(query.shared_from_this()));
}

bool ReadLane::is_locked(const Shape& shape) {
  const Instant now = loop_.now();
  std::erase_if(locks_, [now](const auto& entry) { return entry.second.last_met + lock_memory < now; });
  const auto lock = locks_.find(shape.version);
  return lock != locks_.end() && lock->second.met_by.size() >= users_that_prove_a_lock &&
         now < lock->second.last_met + pause_after_lock;
}

// Reads the query until its result is that of the current snapshot, or it has failed.
Async<> ReadLane::keep_reading(LiveQueryPtr query) {
  using enum ReadFailure::Remedy;
  LiveQuery& live = *query;
  SiteIndex& sites = *live.shape->sites;
  ++reading_;
  for (ReadFailure::Remedy remedy = none;;) {
    sites.set_queued(live, !live.known_total);
    auto lease = co_await pool_.lend(live.owner(), socket_of(live));
    sites.set_queued(live, false);
    if (live.is_abandoned()) break;
    const Round round = current_.round;
    if (const bool must_wait = lease && is_locked(*live.shape);
        !lease || must_wait || current_.snapshot.empty()) {
      live.progress.end_read();
      callbacks_.on_failure(live,
                            must_wait ? collection_is_changing(unlocking)
                                      : ReadFailure{database_unavailable(), lease ? new_snapshot : patience},
                            round);
      break;
    }

    live.progress.start_read();
    live.staleness.start_read();
    const bool reuses_total = live.may_reuse_total(config_.live);
    const auto total = reuses_total ? live.page->total : std::exchange(live.known_total, std::nullopt);
    const bool expects_short_page = !total && was_short(live);
    const QueryRead::Extent extent{.counts = remedy != no_count && !total && !expects_short_page,
                                   .first_rows = live.shape->window_size,
                                   .identity_sql = sites.lacks_identity(live) && !live.has_no_anchors
                                                       ? std::string_view{sites.routes.identity_sql}
                                                       : ""};
    const bool is_brief =
        lease->timeout(config_.database.statement_timeout) < config_.database.statement_timeout;
    auto reading = co_await run(live, std::move(*lease), extent);
    Page page{*live.shape->query};
    if (reading) page.rows = co_await reading->decode(loop_);
    if (live.is_abandoned()) break;

    bool reads_again = live.progress.end_read();
    if (is_brief && !reading && reading.error().error.code == "57014") {
      live.known_total.reset();
      std::ignore = live.progress.want_read();
      continue;
    }
    remedy = reading ? none : reading.error().remedy;
    // A change that came during the read may have outdated values that are read from tables.
    if (reading && reading->identity_values && !(reads_again && sites.routes.identity_reads_tables))
      sites.take_identity(live, *reading->identity_values);
    live.has_no_anchors |= remedy == no_anchors;
    if (remedy == no_count || remedy == no_anchors ||
        (reading && expects_short_page && !reading->total && live.query().wants_total)) {
      reads_again = true;
      live.page.reset();
    } else if (reading) {
      page.total = reading->total ? reading->total : total;
      if (reuses_total && (!reading->total || reading->total >= live.query().limit)) {
        page.total = total;
        page.total_as_of = live.counted_at;
      }
      accept(live, std::move(page), round);
    } else {
      callbacks_.on_failure(live, std::move(reading.error()), round);
    }
    live.known_total.reset();
    if (!reads_again || live.is_resting() || !live.progress.want_read()) break;
  }
  sites.take_page(live);
  if (--reading_ == 0) callbacks_.on_idle();
}

Async<Result<Reading, ReadFailure>> ReadLane::run(LiveQuery& live, postgres::Pool::Lease lease,
                                                  QueryRead::Extent extent) {
  const config::DatabaseConfig& database = config_.database;
  QueryRead read{*live.shape->query, live.identity, extent};
  ReadTransaction transaction{
      {lease.timeout(database.statement_timeout), database.time_zone, current_.snapshot}};
  read.add_to(transaction);
  read_steps.add();
  postgres::BatchResult result = co_await lease.run(transaction.finish());
  live.shape->cost.add_read(result.took, loop_.now());
  auto reading = read.interpret(transaction, result);
  if (live.is_abandoned()) co_return reading;
  if (!reading && reading.error().remedy == ReadFailure::Remedy::unlocking) {
    Lock& lock = locks_[live.shape->version];
    lock.met_by.insert((*live.subscribers.begin())->identity->uid);
    lock.last_met = loop_.now();
  } else {
    locks_.erase(live.shape->version);
  }
  co_return reading;
}

void ReadLane::accept(LiveQuery& live, Page page, Round round) {
  const Query& query = live.query();
  store_.intern(page.rows);
  if (!page.total_as_of) live.counted_at = wall_now();
  live.window.reset();
  if (live.shape->why_not_patched.empty()) {
    const size_t count = page.rows.size();
    const bool is_complete = count < live.shape->window_size || query.kind == Query::Kind::one ||
                             (!page.total_as_of && page.total == count);
    const WindowPtr window = store_.intern(Window{std::move(page.rows), is_complete});
    page.rows = page_rows(query, *window);
    if (page.total || !query.wants_total) live.window = window;
  }
  live.page = store_.intern(std::move(page));
  live.publish(live.page, round);
  callbacks_.on_result(live);
}

}  // namespace fanlight::data
