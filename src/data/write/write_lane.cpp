#include "data/write/write_lane.h"

#include <algorithm>

#include "base/monitoring/log.h"
#include "base/monitoring/metrics.h"
#include "drivers/postgres/errors.h"
#include "drivers/postgres/pulse.h"

namespace fanlight::data {
namespace {

const Counter unknown_writes{"fanlight_writes_unknown_total",
                             "Writes whose commit got no answer from the database."};

// A rough size of one parsed bulk item, since even an id of a few bytes becomes a whole Query.
constexpr size_t parsed_item_size = kilobyte;

constexpr Duration key_pruning_interval = 1min;
constexpr int keys_per_pruning = 5000;

Result<void, DataError> prepare_write(WriteLane::Job& job, const SchemaPtr& schema) {
  if (job.prepared && job.prepared->schema == schema) return {};
  auto work = parse_work(schema, *job.request, *job.identity);
  if (!work) return fail_with(std::move(work.error()));
  job.prepared = std::move(*work);
  return {};
}

DataError locked_too_long() {
  return {Fault::unavailable, "57014",
          "the write waited for a lock for longer than database.statement_timeout"};
}

}  // namespace

WriteLane::WriteLane(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas,
                     ReadExecutor& executor, Callbacks callbacks)
    : loop_{loop}, config_{config}, schemas_{schemas}, executor_{executor}, callbacks_{std::move(callbacks)} {
  scope_.spawn(keep_pruning_keys());
}

Result<WriteLane::Job, DataError> WriteLane::prepare(identity::IdentityPtr identity,
                                                     WriteRequest request) const {
  Job job{std::move(identity), std::make_unique<const WriteRequest>(std::move(request))};
  const SchemaPtr schema = schemas_.newest();
  if (!schema) return job;
  return prepare_write(job, schema).map([&job] { return std::move(job); });
}

Async<WriteResult> WriteLane::write(Job job) {
  using enum WriteFailure::Remedy;
  using Bulk = WriteManner::Bulk;
  const WriteRequest& request = *job.request;
  WriteManner manner;
  LockWaits::Ticket ticket{locks_, config_.statement_timeout};
  FairShare<>::Claim memory;
  bool is_locked = false;
  for (int retries_left = 5;;) {
    if (std::exchange(is_locked, false)) {
      const bool is_in_time = co_await ticket.wait();
      if (!is_in_time) co_return fail_with(locked_too_long());
    }
    const SchemaPtr schema = co_await schemas_.current();
    if (!schema) co_return fail_with(database_unavailable());
    if (auto parsed = prepare_write(job, schema); !parsed) co_return fail_with(std::move(parsed.error()));
    const size_t size = request.json.size() + job.prepared->items * parsed_item_size;
    if (!memory.is_held() && !long_writes_.take(memory, job.identity->owner, size))
      co_return fail_with(
          DataError{Fault::unavailable, "DB_POOL_EXHAUSTED",
                    "too many long writes are waiting for a connection (database.pool_size)"});
    auto lease = co_await executor_.pool().lend(ticket.owner(job.identity->owner));
    if (!lease) co_return fail_with(*lack_of_connection(lease.error()));
    is_locked = ticket.must_wait(job.prepared->lock_key);
    if (is_locked) continue;

    const WriteWorkPtr work = std::move(job.prepared);
    const bool must_stay = std::ranges::any_of(work->written, &Source::writes_catch_lock_timeouts);
    const Duration lock_timeout = must_stay ? Duration{} : ticket.lock_timeout();
    const Instant began = loop_.now();
    WriteTransaction transaction{*work,
                                 *job.identity,
                                 request,
                                 {config_.statement_timeout, config_.time_zone, callbacks_.asks_for_tables(),
                                  lock_timeout, job.before_commit},
                                 std::bind_front(&postgres::Pool::Lease::run, &*lease)};
    auto outcome = co_await transaction.run(manner);
    if (!transaction.written_tables().empty()) callbacks_.on_written(transaction.written_tables());
    // A failure that comes sooner is a trigger's own NOWAIT, which means not to wait.
    is_locked =
        !must_stay && !outcome && outcome.error().remedy == unlocking && loop_.now() - began >= lock_timeout;
    is_locked ? ticket.note_locked() : ticket.note_passed();
    if (is_locked) continue;
    if (outcome) co_return std::move(*outcome);

    WriteFailure& failure = outcome.error();
    if (failure.error.code == "WRITE_OUTCOME_UNKNOWN") unknown_writes.add();
    bool tries_again = false;
    if (failure.remedy == row_by_row) {
      manner.bulk = Bulk::row_by_row;
      tries_again = true;
    } else if (failure.remedy == recall) {
      const postgres::BatchResult stored =
          co_await run_alone(IdempotencyKey::of(*job.identity, request)->look_up(), job.identity->owner);
      auto earlier = stored.error ? std::nullopt : IdempotencyKey::earlier_answer(stored.rows.front());
      if (earlier) co_return std::move(*earlier);
      tries_again = retries_left-- > 0;
    } else if (failure.remedy == draw_keys) {
      tries_again = !std::exchange(manner.draws_keys, true);
    } else if (failure.remedy == look) {
      const bool is_protected = co_await is_visible(job.identity, *failure.row);
      const bool may_have_cascaded = request.kind == WriteRequest::Kind::remove && failure.item > 0U;
      if (is_protected) failure.error = row_is_protected();
      tries_again = is_protected && may_have_cascaded &&
                    std::exchange(manner.bulk, Bulk::deletes_together) != Bulk::deletes_together;
    } else if (failure.remedy != none && failure.remedy != unlocking && retries_left-- > 0) {
      if (failure.remedy == retry) continue;
      const SchemaPtr refreshed = co_await schemas_.refresh();
      tries_again = refreshed != schema;
    }
    if (!tries_again)
      co_return fail_with(failure.item ? about_item(request, *failure.item, failure.error) : failure.error);
  }
}

Async<bool> WriteLane::is_visible(identity::IdentityPtr identity, QueryRequest row) {
  ReadExecutor::Job read{std::move(identity), std::move(row)};
  const auto reading = co_await executor_.read(std::move(read));
  co_return reading && reading->row_count() > 0;
}

Async<postgres::BatchResult> WriteLane::run_alone(postgres::Statement statement, Owner owner) {
  auto lease = co_await executor_.pool().lend(owner);
  if (!lease) co_return postgres::BatchResult{.error = lease.error()};
  postgres::Batch batch{std::move(statement)};
  co_return co_await lease->run(std::move(batch));
}

Async<> WriteLane::keep_pruning_keys() {
  postgres::PulseReader changes;
  co_await schemas_.current();
  for (;;) {
    if (schemas_.is_reachable() && changes.take_news(loop_.now())) {
      postgres::BatchResult result = co_await run_alone(IdempotencyKey::may_prune());
      bool may_have_more = !result.error && result.rows.front().is_true(0, 0);
      while (may_have_more) {
        result = co_await run_alone(IdempotencyKey::prune(keys_per_pruning));
        may_have_more = !result.error && result.rows.front().affected() == keys_per_pruning;
      }
      if (result.error && result.error->kind == postgres::DatabaseError::Kind::statement)
        log::warning("expired idempotency keys could not be deleted: {}", postgres::loggable(*result.error));
    }
    co_await loop_.sleep(key_pruning_interval);
  }
}

}  // namespace fanlight::data
