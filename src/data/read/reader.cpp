#include "data/read/reader.h"

#include <absl/hash/hash.h>
#include <fmt/core.h>

#include "base/sizes.h"
#include "base/text.h"
#include "data/query/sql/sql.h"
#include "data/query/sql/sql_writer.h"
#include "drivers/postgres/result_limit.h"

namespace fanlight::data {
namespace {

using Remedy = ReadFailure::Remedy;

// Decoding this much takes about a millisecond.
constexpr size_t most_decoded_on_a_loop = 256 * kilobyte;

}  // namespace

ReadFailure collection_is_changing(Remedy remedy) {
  return {{Fault::unavailable, "COLLECTION_UNAVAILABLE",
           "the collection is being changed by a migration; try again"},
          remedy};
}

DataError database_unavailable() {
  return {Fault::unavailable, "DATABASE_UNAVAILABLE", "the database cannot be reached; try again"};
}

std::optional<DataError> lack_of_connection(const postgres::DatabaseError& error) {
  if (error.kind == postgres::DatabaseError::Kind::busy)
    return DataError{Fault::unavailable, "DB_POOL_EXHAUSTED", error.message};
  return error.kind == postgres::DatabaseError::Kind::unavailable ? std::optional{database_unavailable()}
                                                                  : std::nullopt;
}

Result<void, DataError> check_open_to(const Query& query, const identity::SqlIdentity& identity) {
  // Which rows match would tell what the other collection holds.
  if (query.filters_on_relations && !identity.may_filter_on_relations) {
    return fail_with(
        DataError{Fault::forbidden, "SCOPE_MISSING",
                  "the API key lacks the scope data:read, which a filter or an order on a relation needs",
                  R"({"requiredScope":"data:read"})"});
  }
  for (const Source* source : sources_of(query)) {
    const auto closed = source->closed_to_roles.find(identity.role);
    if (closed != source->closed_to_roles.end())
      return fail_with(DataError{Fault::unavailable, "COLLECTION_UNAVAILABLE", closed->second});
  }
  return {};
}

Result<QueryPtr, DataError> parse_query_as(const identity::SqlIdentity& identity, const SchemaPtr& schema,
                                           const QueryRequest& request) {
  return parse_query(schema, request, identity.role).and_then([&identity](const QueryPtr& query) {
    return check_open_to(*query, identity).map([&query] { return query; });
  });
}

size_t Reading::row_count() const {
  const size_t count = rows ? rows->size() : 0;
  return query->looks_ahead() ? std::min(count, query->limit) : count;
}

Async<std::vector<RowPtr>> Reading::decode(net::Loop& loop) {
  if (!rows) co_return std::vector<RowPtr>{};
  if (rows->memory_size() <= most_decoded_on_a_loop) co_return decode_rows(*query, *rows);
  Pending<std::vector<RowPtr>> decoded;
  loop.offload([of = query, text = std::move(*rows),
                done = loop.answering(Callback<std::vector<RowPtr>>{decoded.callback()})]() mutable {
    done(decode_rows(*of, text));
  });
  co_return co_await decoded;
}

QueryRead::QueryRead(QueryPtr query, identity::IdentityPtr identity, Extent extent)
    : query_{std::move(query)},
      identity_{std::move(identity)},
      first_rows_{extent.first_rows > 0 || query_->offset > 0 ? extent.first_rows : query_->limit} {
  if (query_->wants_rows)
    rows_.statement =
        extent.first_rows > 0 ? first_rows_statement(*query_, extent.first_rows) : rows_statement(*query_);
  if (extent.counts && query_->wants_total) count_.statement = count_statement(*query_);
  if (!extent.identity_sql.empty()) identity_values_.statement = {std::string{extent.identity_sql}, {}, true};
  for (const Part* part : {&rows_, &count_}) {
    if (part->statement) sql_hash_ = absl::HashOf(sql_hash_, part->statement->sql);
  }
}

void QueryRead::add_to(ReadTransaction& transaction) {
  for (Part* part : {&rows_, &count_, &identity_values_}) {
    if (part->statement) part->handle = transaction.read(*identity_, *query_, *part->statement);
  }
}

bool QueryRead::has_run_in(const postgres::BatchResult& result) const {
  return result.has_succeeded(rows_.handle) || result.has_succeeded(count_.handle);
}

bool QueryRead::has_failed_in(const postgres::BatchResult& result) const {
  return result.failed_at(rows_.handle) || result.failed_at(count_.handle);
}

Result<Reading, ReadFailure> QueryRead::interpret(const ReadTransaction& transaction,
                                                  postgres::BatchResult& result) const {
  switch (transaction.verdict(result)) {
    case ReadTransaction::Verdict::failed:
      return fail_with(explain(result));
    case ReadTransaction::Verdict::schema_moved:
      return fail_with(collection_is_changing(Remedy::new_schema));
    case ReadTransaction::Verdict::too_early:
      return fail_with(collection_is_changing(Remedy::new_snapshot));
    case ReadTransaction::Verdict::locked:
      return fail_with(collection_is_changing(Remedy::unlocking));
    case ReadTransaction::Verdict::sound:
      break;
  }
  Reading reading{query_};
  if (rows_.handle) {
    if (!fits_schema(*query_, result[rows_.handle]))
      return fail_with(collection_is_changing(Remedy::new_schema));
    reading.rows = std::move(result[rows_.handle]);
  }
  if (count_.handle) {
    reading.total = parse_number<std::uint64_t>(result[count_.handle].text(0, 0));
  } else if (rows_.handle && query_->wants_total && query_->short_page_is_total &&
             reading.row_count() < first_rows_) {
    reading.total = reading.row_count();
  }
  if (identity_values_.handle) reading.identity_values = std::move(result[identity_values_.handle]);
  return reading;
}

// PostgreSQL's message may quote a row, so neither the client nor the log gets it.
ReadFailure QueryRead::explain(const postgres::BatchResult& result) const {
  const postgres::DatabaseError& error = *result.error;
  if (auto lack = lack_of_connection(error)) return {std::move(*lack), Remedy::patience};
  if (error.kind == postgres::DatabaseError::Kind::too_large ||
      error.sqlstate == SqlWriter::too_large_state) {
    return {{Fault::bad_request, "RESULT_TOO_LARGE",
             fmt::format("the result is larger than {} MB; ask for fewer rows, fields or includes",
                         postgres::max_result_size / megabyte)}};
  }

  const std::string_view state = error.sqlstate;
  ReadFailure failure{{Fault::internal, error.sqlstate,
                       fmt::format("the database failed the query with SQLSTATE {}", state)}};
  if (has_timed_out(result)) {
    failure = {{Fault::unavailable, error.sqlstate, "the query took longer than database.statement_timeout"},
               Remedy::rest};
  } else if (state.starts_with("22") || state == "42883" || state == "42804" || state == "42704" ||
             state == "3F000") {
    failure.error = describe_bad_value(*query_, error);
  }
  if (state.starts_with("42") || state.starts_with("22") || state == "0A000" || state == "3F000")
    failure.remedy = Remedy::new_schema;
  if (state.starts_with("40")) failure.remedy = Remedy::new_snapshot;
  if (result.failed_at(count_.handle) && rows_.handle) failure.remedy = Remedy::no_count;
  if (result.failed_at(identity_values_.handle)) failure.remedy = Remedy::no_anchors;
  return failure;
}

}  // namespace fanlight::data
