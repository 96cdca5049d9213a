#include "data/write/write_lane.h"

#include "base/log.h"
#include "base/metrics.h"
#include "drivers/postgres/errors.h"

namespace fanlight::data {
namespace {

const Counter unknown_writes{"fanlight_writes_unknown_total",
                             "Writes whose commit got no answer from the database."};

// The pool limits how many writes may wait. These limit the total size of the unusually long bodies among
// them.
constexpr size_t long_write = 16 * kilobyte;
constexpr size_t max_write_bytes_waiting = 64 * megabyte;

// A rough size of one parsed bulk item, since even an id of a few bytes becomes a whole Query.
constexpr size_t parsed_item_size = kilobyte;

constexpr Duration key_pruning_interval = 1min;
constexpr int keys_per_pruning = 5000;

void refuse_write(WriteLane::Job& job, WriteFailure failure) {
  job.done(fail_with(failure.item ? about_item(job.request, *failure.item, std::move(failure.error))
                                  : std::move(failure.error)));
}

}  // namespace

WriteLane::WriteLane(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas,
                     ReadExecutor& executor, Callbacks callbacks)
    : config_{config},
      schemas_{schemas},
      executor_{executor},
      callbacks_{std::move(callbacks)},
      pruning_{loop, [this] { prune_keys(); }} {
  executor_.after_first_try([this] { prune_keys(); });
}

void WriteLane::serve(JobPtr job) {
  if (!executor_.has_tried())
    return executor_.after_first_try([this, job = std::move(job)]() mutable { serve(std::move(job)); });
  const SchemaPtr schema = executor_.schema();
  if (!schema) return refuse_write(*job, {database_unavailable()});
  auto write = parse_write(schema, job->request);
  if (!write) return refuse_write(*job, {std::move(write.error())});
  const size_t weight = job->request.json.size() + write->rows.size() * parsed_item_size;
  const size_t size = weight > long_write ? weight : 0;
  if (size > 0 && bytes_waiting_ > max_write_bytes_waiting)
    return refuse_write(*job, {{503, "DB_POOL_EXHAUSTED", "too many long writes are waiting"}});
  if (const auto open = check_open_to(*write->target, *job->identity); !open)
    return refuse_write(*job, {open.error()});
  // Refuse to write an open collection as the login role: no policy limits the write, and the login's
  // privileges, often an owner's, were not granted with users in mind.
  if (write->target->collection->source->guard.empty() && job->identity->role == "none") {
    return refuse_write(
        *job,
        {{403, "FORBIDDEN",
          "an open collection is read-only unless database.role names a role with the grant to write"}});
  }

  const identity::SqlIdentity& identity = *job->identity;
  WriteTransaction& transaction =
      job->transaction.emplace(std::move(*write), identity, job->request,
                               WriteTransaction::Options{config_.statement_timeout, config_.time_zone,
                                                         callbacks_.asks_for_tables(), job->manner});
  auto on_end = [this, size, job = std::move(job)](const postgres::BatchResult& result) mutable {
    bytes_waiting_ -= size;
    auto outcome = job->transaction->conclude(result);
    if (const auto& tables = job->transaction->written_tables(); !tables.empty())
      callbacks_.on_written(tables);
    outcome ? job->done(std::move(*outcome)) : recover(std::move(job), std::move(outcome.error()));
  };
  bytes_waiting_ += size;
  executor_.pool().run(identity.uid, std::bind_front(&WriteTransaction::first_batch, &transaction),
                       std::move(on_end), std::bind_front(&WriteTransaction::next_batch, &transaction));
}

void WriteLane::recover(JobPtr job, WriteFailure failure) {
  using enum WriteFailure::Remedy;
  if (failure.error.code == "WRITE_OUTCOME_UNKNOWN") unknown_writes.add();
  if (failure.remedy == row_by_row) {
    job->manner = WriteTransaction::Manner::row_by_row;
    return serve(std::move(job));
  }
  if (failure.remedy == look) return tell_missing_from_protected(std::move(job), std::move(failure));
  if (failure.remedy == none || job->retries_left-- == 0) return refuse_write(*job, std::move(failure));
  if (failure.remedy == retry) return serve(std::move(job));
  schemas_.refresh([this, job = std::move(job), failure = std::move(failure)]() mutable {
    const bool is_same = executor_.schema() == job->transaction->write().target->schema;
    is_same ? refuse_write(*job, std::move(failure)) : serve(std::move(job));
  });
}

void WriteLane::tell_missing_from_protected(JobPtr job, WriteFailure failure) {
  ReadExecutor::Job read{job->identity,
                         row_request(job->request, job->transaction->write().rows[*failure.item].id)};
  read.done = [this, job = std::move(job), failure = std::move(failure)](const PageResult& page) mutable {
    if (!page || (*page)->rows.empty()) return refuse_write(*job, std::move(failure));
    const bool may_have_cascaded = job->request.kind == WriteRequest::Kind::remove && failure.item > 0U;
    constexpr auto together = WriteTransaction::Manner::deletes_together;
    if (may_have_cascaded && std::exchange(job->manner, together) != together) return serve(std::move(job));
    failure.error = row_is_protected();
    refuse_write(*job, std::move(failure));
  };
  executor_.serve(std::move(read));
}

void WriteLane::prune_keys() {
  if (!executor_.schema()) return pruning_.start(key_pruning_interval);
  executor_.pool().run(
      "", [] { return postgres::Batch{IdempotencyKey::may_prune()}; },
      [this](const postgres::BatchResult& result) {
        if (result.error && result.error->kind == postgres::DatabaseError::Kind::statement)
          log::warning("expired idempotency keys could not be deleted: {}",
                       postgres::loggable(*result.error));
        pruning_.start(key_pruning_interval);
      },
      [](const postgres::BatchResult& result) {
        const postgres::Rows& last = result.rows.back();
        const bool may_have_more = last.size() > 0 ? last.is_true(0, 0) : last.affected() == keys_per_pruning;
        return may_have_more ? postgres::Batch{IdempotencyKey::prune(keys_per_pruning)} : postgres::Batch{};
      });
}

}  // namespace fanlight::data
