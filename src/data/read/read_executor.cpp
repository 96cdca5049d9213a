#include "data/read/read_executor.h"

#include <fmt/core.h>

#include "data/budget.h"

namespace fanlight::data {
namespace {

// The pool limits how many requests may wait. These limit the total text of the unusually long ones among
// them.
constexpr size_t long_request = 16 * kilobyte;
constexpr size_t max_bytes_waiting = 64 * megabyte;

}  // namespace

struct ReadExecutor::Attempt {
  Job job;
  size_t counted_size = 0;
  QueryPtr query;
  std::unique_ptr<QueryRead> read;  // null until the attempt gets a session
};

ReadExecutor::ReadExecutor(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas)
    : loop_{loop},
      config_{config},
      schemas_{schemas},
      pool_{loop, request_sessions(config), SessionBudget{config.pool_size}.requests,
            postgres::Pool::Waiting::bounded} {}

void ReadExecutor::use(SchemaPtr schema) {
  schema_ = std::move(schema);
  pool_.forget_statements();
}

void ReadExecutor::note_reachable(bool is_reachable) {
  is_reachable_ = is_reachable;
  for (Task& task : std::exchange(early_, {})) task();
}

void ReadExecutor::serve(Job job) {
  if (!has_tried()) return after_first_try([this, job = std::move(job)]() mutable { serve(std::move(job)); });
  if (!schema()) return job.done(fail_with(database_unavailable()));
  const size_t size = job.request.json.size() > long_request ? job.request.json.size() : 0;
  if (size > 0 && bytes_waiting_ > max_bytes_waiting) {
    return job.done(fail_with(
        DataError{503, "DB_POOL_EXHAUSTED",
                  fmt::format("{} MB of long queries are waiting for a connection (database.pool_size)",
                              max_bytes_waiting / megabyte)}));
  }
  bytes_waiting_ += size;
  auto attempt = std::make_unique<Attempt>(Attempt{.job = std::move(job), .counted_size = size});
  Attempt& waiting = *attempt;
  pool_.run(
      waiting.job.identity->uid, [this, &waiting] { return start(waiting); },
      [this, attempt = std::move(attempt)](const postgres::BatchResult& result) {
        finish(*attempt, result);
      });
}

// A parsed query can be twenty times as large as its text, so a request is parsed only once it has a session.
postgres::Batch ReadExecutor::start(Attempt& attempt) {
  Job& job = attempt.job;
  auto query = parse_query(schema_, job.request);
  const auto usable =
      query.and_then([&job](const QueryPtr& parsed) { return check_open_to(*parsed, *job.identity); });
  if (!usable) {
    bytes_waiting_ -= attempt.counted_size;
    loop_.answer(std::move(job.done), PageResult{fail_with(usable.error())});
    return {};
  }
  attempt.query = std::move(*query);
  attempt.read = std::make_unique<QueryRead>(
      attempt.query, job.identity, ReadTransaction::Options{config_.statement_timeout, config_.time_zone},
      QueryRead::Extent{job.counts});
  return attempt.read->batch();
}

void ReadExecutor::finish(Attempt& attempt, const postgres::BatchResult& result) {
  bytes_waiting_ -= attempt.counted_size;
  if (!attempt.read) {
    const auto lack = lack_of_connection(result.error.value_or(postgres::DatabaseError{}));
    return attempt.job.done(fail_with(lack.value_or(database_unavailable())));
  }
  auto reading = attempt.read->interpret(result);
  if (!reading) return recover(std::move(attempt.job), attempt.query->schema, std::move(reading.error()));
  attempt.job.done(
      std::make_shared<const Page>(Page{attempt.query, std::move(reading->rows), reading->total}));
}

void ReadExecutor::recover(Job job, const SchemaPtr& used, ReadFailure failure) {
  using enum ReadFailure::Remedy;
  if (failure.remedy == unlocking && monotonic_now() < job.began + config_.statement_timeout)
    return serve(std::move(job));
  if (failure.remedy == none || failure.remedy == patience || job.retries_left-- == 0) {
    return job.done(fail_with(std::move(failure.error)));
  }
  job.counts &= failure.remedy != no_count;
  if (failure.remedy != new_schema) return serve(std::move(job));
  schemas_.refresh([this, used, job = std::move(job), error = std::move(failure.error)]() mutable {
    schema_ == used ? job.done(fail_with(std::move(error))) : serve(std::move(job));
  });
}

}  // namespace fanlight::data
