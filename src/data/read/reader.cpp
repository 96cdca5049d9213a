#include "data/read/reader.h"

#include <fmt/core.h>

#include "base/text.h"
#include "data/query/sql/sql.h"

namespace fanlight::data {
namespace {

using Remedy = ReadFailure::Remedy;

}  // namespace

ReadFailure collection_is_changing(Remedy remedy) {
  return {{503, "COLLECTION_UNAVAILABLE", "the collection is being changed by a migration; try again"},
          remedy};
}

DataError database_unavailable() {
  return {503, "DATABASE_UNAVAILABLE", "the database cannot be reached; try again"};
}

std::optional<DataError> lack_of_connection(const postgres::DatabaseError& error) {
  if (error.kind == postgres::DatabaseError::Kind::busy)
    return DataError{503, "DB_POOL_EXHAUSTED", error.message};
  return error.kind == postgres::DatabaseError::Kind::unavailable ? std::optional{database_unavailable()}
                                                                  : std::nullopt;
}

Result<void, DataError> check_open_to(const Query& query, const identity::SqlIdentity& identity) {
  // Which rows match would tell what the other collection holds.
  if (query.filters_on_relations && !identity.may_filter_on_relations) {
    return fail_with(DataError{403, "SCOPE_MISSING",
                               "the API key lacks the scope data:read, which a filter on a relation needs",
                               R"({"requiredScope":"data:read"})"});
  }
  for (const Source* source : sources_of(query)) {
    const auto closed = source->closed_to_roles.find(identity.role);
    if (closed != source->closed_to_roles.end())
      return fail_with(DataError{503, "COLLECTION_UNAVAILABLE", closed->second});
  }
  return {};
}

QueryRead::QueryRead(QueryPtr query, identity::IdentityPtr identity, const ReadTransaction::Options& options,
                     Extent extent)
    : query_{std::move(query)},
      identity_{std::move(identity)},
      transaction_{options},
      first_rows_{extent.first_rows > 0 || query_->offset > 0 ? extent.first_rows : query_->limit} {
  const auto add = [this](postgres::Statement statement) {
    return transaction_.read(*identity_, *query_, std::move(statement));
  };
  if (query_->wants_rows)
    rows_ = add(extent.first_rows > 0 ? first_rows_statement(*query_, extent.first_rows)
                                      : rows_statement(*query_));
  if (extent.counts && query_->wants_total) count_ = add(count_statement(*query_));
  if (extent.finds_policy_clause)
    clause_ = add({policy_facts_of(*query_, identity_->role).routing_sql, {}, true});
}

Result<Reading, ReadFailure> QueryRead::interpret(const postgres::BatchResult& result) const {
  switch (transaction_.verdict(result)) {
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
  Reading reading;
  if (rows_) {
    auto rows = decode_rows(*query_, result[rows_]);
    if (!rows) return fail_with(collection_is_changing(Remedy::new_schema));
    reading.rows = std::move(*rows);
  }
  if (count_) {
    reading.total = parse_number<std::uint64_t>(result[count_].text(0, 0));
  } else if (rows_ && query_->wants_total && query_->short_page_is_total &&
             reading.rows.size() < first_rows_) {
    reading.total = reading.rows.size();
  }
  if (clause_)
    reading.policy_clause = policy_clause(policy_facts_of(*query_, identity_->role), result[clause_]);
  return reading;
}

// PostgreSQL's message may quote a row, so neither the client nor the log gets it.
ReadFailure QueryRead::explain(const postgres::BatchResult& result) const {
  const postgres::DatabaseError& error = *result.error;
  if (auto lack = lack_of_connection(error)) return {std::move(*lack), Remedy::patience};
  if (error.kind == postgres::DatabaseError::Kind::too_large) {
    return {{400, "RESULT_TOO_LARGE", error.message + "; ask for fewer rows, fields or includes"}};
  }

  const std::string_view state = error.sqlstate;
  ReadFailure failure{
      {500, error.sqlstate, fmt::format("the database failed the query with SQLSTATE {}", state)}};
  if (state == "57014") {
    failure = {{503, error.sqlstate, "the query took longer than database.statement_timeout"},
               Remedy::patience};
  } else if (state.starts_with("22") || state == "42883" || state == "42804") {
    failure.error = describe_bad_value(*query_, error);
  }
  if (state.starts_with("42") || state.starts_with("22") || state == "0A000" || state == "3F000")
    failure.remedy = Remedy::new_schema;
  if (state.starts_with("40")) failure.remedy = Remedy::new_snapshot;
  if (result.failed_at(count_) && rows_) failure.remedy = Remedy::no_count;
  if (result.failed_at(clause_)) failure.remedy = Remedy::no_clause;
  return failure;
}

}  // namespace fanlight::data
