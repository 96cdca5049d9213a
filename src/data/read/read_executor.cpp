#include "data/read/read_executor.h"

#include <absl/hash/hash.h>
#include <fmt/core.h>

namespace fanlight::data {
namespace {

// A parsed query can be twenty times as large as its text, so only so many short ones are parsed before they
// have a session.
constexpr size_t longest_parsed_ahead = 512;
constexpr long most_parsed_ahead = 2048;

size_t length_of(const QueryRequest& request) {
  size_t length = request.json.size();
  for (const auto& [name, value] : request.parameters) length += name.size() + value.size();
  return length;
}

LockWaits::Key tables_key(const Query& query) {
  return absl::HashOf(query.collection->source, query.other_sources);
}

}  // namespace

ReadExecutor::ReadExecutor(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas)
    : loop_{loop},
      config_{config},
      schemas_{schemas},
      pool_{loop, request_sessions(config), SessionBudget{config.pool_size}.requests,
            postgres::Pool::Waiting::bounded} {}

ReadExecutor::Job ReadExecutor::prepare(identity::IdentityPtr identity, QueryRequest request) const {
  Job job{std::move(identity), std::move(request)};
  const SchemaPtr schema = schemas_.newest();
  // A refusal is found again in its turn, against the schema of that time.
  if (schema && length_of(job.request) <= longest_parsed_ahead && jobs_.use_count() <= most_parsed_ahead &&
      prepare(job, schema, true))
    job.counted = jobs_;
  return job;
}

Result<void, DataError> ReadExecutor::prepare(Job& job, const SchemaPtr& schema, bool counts) {
  if (job.prepared && job.prepared->query()->schema == schema) return {};
  return parse_query_as(*job.identity, schema, job.request).map([&](QueryPtr query) {
    job.prepared = std::make_unique<QueryRead>(std::move(query), job.identity, QueryRead::Extent{counts});
  });
}

Async<ReadExecutor::Outcome> ReadExecutor::read(Job job) {
  using enum ReadFailure::Remedy;
  LockWaits::Ticket ticket{locks_, config_.statement_timeout};
  FairShare<>::Claim memory;
  if (!long_reads_.take(memory, job.identity->owner, job.request.json.size())) {
    co_return fail_with(DataError{Fault::unavailable, "DB_POOL_EXHAUSTED",
                                  "too many long queries are waiting for a connection (database.pool_size)"});
  }
  bool counts = true;
  bool is_locked = false;
  bool may_share = true;
  for (int retries_left = 2;;) {
    if (std::exchange(is_locked, false)) {
      const bool is_in_time = co_await ticket.wait();
      if (!is_in_time) co_return fail_with(collection_is_changing(unlocking).error);
    }
    SchemaPtr schema = co_await schemas_.current();
    if (!schema) co_return fail_with(database_unavailable());
    std::optional<postgres::Pool::Loan> loan;
    if (std::exchange(may_share, false) && job.prepared) {
      SharedReads::Turn turn = co_await shared_.take_turn(*job.prepared);
      if (Reading* reading = std::get_if<Reading>(&turn)) co_return std::move(*reading);
      loan.emplace(std::get<postgres::Pool::Loan>(std::move(turn)));
    } else {
      loan.emplace(co_await pool_.lend(ticket.owner(job.identity->owner)));
    }
    postgres::Pool::Loan& lease = *loan;
    if (!lease) co_return fail_with(*lack_of_connection(lease.error()));
    if (SchemaPtr newer = schemas_.newest()) schema = std::move(newer);
    if (auto parsed = prepare(job, schema, counts); !parsed) co_return fail_with(std::move(parsed.error()));
    is_locked = ticket.must_wait(tables_key(*job.prepared->query()));
    if (is_locked) continue;

    const std::unique_ptr<QueryRead> read = std::move(job.prepared);
    const Duration timeout = lease->timeout(config_.statement_timeout);
    ReadTransaction transaction{{timeout, config_.time_zone}};
    read->add_to(transaction);
    postgres::BatchResult result = co_await lease->run(transaction.finish());
    if (timeout < config_.statement_timeout && has_timed_out(result)) continue;
    auto reading = read->interpret(transaction, result);
    is_locked = !reading && reading.error().remedy == unlocking;
    is_locked ? ticket.note_locked() : ticket.note_passed();
    if (is_locked) continue;
    if (reading) co_return std::move(*reading);

    ReadFailure& failure = reading.error();
    if (failure.remedy == none || failure.remedy == patience || failure.remedy == rest || retries_left-- == 0)
      co_return fail_with(std::move(failure.error));
    counts &= failure.remedy != no_count;
    if (failure.remedy != new_schema) continue;
    const SchemaPtr refreshed = co_await schemas_.refresh();
    if (refreshed == schema) co_return fail_with(std::move(failure.error));
  }
}

}  // namespace fanlight::data
