#include "data/write/write_transaction.h"

#include <algorithm>
#include <set>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "base/json.h"
#include "base/text.h"
#include "data/query/sql/sql.h"
#include "data/read/reader.h"
#include "data/write/write_sql.h"

namespace fanlight::data {
namespace {

constexpr size_t max_stored_answer = 16 * megabyte;

postgres::Statement keyword(const char* sql) { return {sql, {}, true}; }

// Whether the write is a single statement that either writes exactly one row or has no effect at all.
bool is_all_or_nothing(const Write& write) {
  const Table& table = write.collection().source->table;
  if (write.rows.size() != 1 || write.parent || table.kind != Table::Kind::ordinary || table.has_write_hooks)
    return false;
  return write.kind == WriteRequest::Kind::create || write.has_unique_key();
}

// An INSTEAD OF trigger may return a row without the key that it was given.
bool has_whole_key(const Collection& collection, const Row& row) {
  return std::ranges::all_of(collection.key, [json = Json::trusted(row.json)](const Field* field) {
    return json[field->name].has_value();
  });
}

bool matches_etag(std::string_view list, std::string_view etag) {
  return std::ranges::any_of(split(list, ','), [etag](std::string_view item) {
    item = trim(item);
    return item == "*" || item.substr(item.starts_with("W/") ? 2 : 0) == etag;
  });
}

WriteFailure no_such_row(const Collection& collection) {
  return {{404, "NOT_FOUND", collection.name + " has no such row"}};
}

WriteFailure miscounted(const Write& write, size_t item, int count) {
  using enum WriteFailure::Remedy;
  if (count > 1)
    return {{409, "CONFLICT", "the id names more than one row, so the key is not unique"}, none, item};
  if (write.kind != WriteRequest::Kind::create) return {no_such_row(write.collection()).error, look, item};
  return {{409, "CONFLICT",
           "no row was written: a trigger skipped it, it has another parent, or its parent has gone or has "
           "no value to refer to"},
          none,
          item};
}

WriteFailure bulk_has_failed() { return {.remedy = WriteFailure::Remedy::row_by_row}; }

WriteFailure schema_has_moved() {
  return {collection_is_changing({}).error, WriteFailure::Remedy::new_schema};
}

}  // namespace

WriteTransaction::WriteTransaction(Write write, const identity::SqlIdentity& identity,
                                   const WriteRequest& request, Options options)
    : write_{std::move(write)},
      identity_{identity},
      request_{request},
      options_{options},
      commits_at_once_{request.idempotency_key.empty() && !request.if_match && is_all_or_nothing(write_)} {
  if (!request.idempotency_key.empty()) key_.emplace(identity, request);
  if (options.manner == Manner::one_statement && !fits_one_statement(write_))
    options_.manner = Manner::row_by_row;
}

// The isolation level is the database's default, which the application's own rules may rely on.
postgres::Batch WriteTransaction::first_batch() {
  if (!key_) return writing_batch({keyword("begin")});
  return {keyword("begin"),
          {"select pg_catalog.set_config('statement_timeout', $1, true),"
           " pg_catalog.set_config('idle_in_transaction_session_timeout', $1, true)",
           {fmt::to_string(options_.timeout.count())},
           true},
          key_->claim(),
          key_->look_up()};
}

bool WriteTransaction::is_leaky() const {
  return write_.collection().source->has_leaky_writes ||
         std::ranges::any_of(write_.target->other_sources,
                             [](const Source* each) { return !each->reach.leaky_functions.empty(); });
}

// Whether the written rows must be read again for the answer. RETURNING is evaluated before AFTER triggers
// run, and they may change the rows again. On a view, RETURNING gives whatever an INSTEAD OF trigger or a
// rule says, or columns that are computed from the old rows.
bool WriteTransaction::rereads_rows() const {
  const Table& table = write_.collection().source->table;
  return !commits_at_once_ && !write_.collection().key.empty() &&
         (table.fires_after_writes || table.kind == Table::Kind::view);
}

// The security check that follows the writes. Their locks keep a migration out from then until the commit.
postgres::Statement WriteTransaction::closing_check() const {
  const Query& target = *write_.target;
  const std::string rules =
      target.collection->source->write_rules_guard + " and " + rules_are_current(target.other_sources);
  return {"select " + security_check(sources_of(target), &identity_, rules), {}, true};
}

// Takes on the identity, sets the limits and checks security.
postgres::Statement WriteTransaction::opening_statement() const {
  const std::string check = security_check(sources_of(*write_.target), &identity_);
  postgres::Statement opening = identity::assume(identity_);
  opening.parameters.emplace_back(fmt::to_string(options_.timeout.count()));
  const auto limit = [&](std::string_view name) {
    return fmt::format(", pg_catalog.set_config('{}', ${}, true)", name, opening.parameters.size());
  };
  // Should this node stall between batches, its locks must not outlast the limit.
  opening.sql += fmt::format(", pg_catalog.num_nulls({}{}{}{}), {}", row_settings,
                             postgres::and_set_time_zone(options_.time_zone), limit("statement_timeout"),
                             commits_at_once_ ? "" : limit("idle_in_transaction_session_timeout"), check);
  return opening;
}

// Security is checked before and after the rows, for the reasons that ReadTransaction gives.
postgres::Batch WriteTransaction::writing_batch(postgres::Batch batch) {
  stage_ = Stage::writing;
  const bool must_clean = is_leaky();
  const bool is_delete = write_.kind == WriteRequest::Kind::remove;
  // Return rows only if they are needed: without RETURNING, a user may insert a row that they may not read.
  const bool returns_rows =
      is_delete ? request_.if_match.has_value()
                : request_.wants_rows || (write_.kind == WriteRequest::Kind::update && !request_.is_bulk);

  if (must_clean) batch.append({keyword("discard plans"), keyword("reset all")});
  opening_ = batch.add(opening_statement());
  if (write_.parent) precondition_ = batch.add(planned_for(identity_, rows_statement(*write_.parent)));
  if (request_.if_match && !is_delete)
    precondition_ = batch.add(planned_for(identity_, lock_statement(*write_.target)));
  add_writes(batch, returns_rows);
  // A delete's ETag is checked on the row that the delete returns. Locking the row first would need the
  // UPDATE privilege.
  if (request_.if_match && is_delete) precondition_ = writes_.front();
  guard_ = batch.add(closing_check());
  // Deferred triggers must run while the identity is in place, and before we ask what was written.
  if (key_ || must_clean || options_.finds_written_tables || (returns_rows && rereads_rows()))
    batch.add(keyword("set constraints all immediate"));
  if (options_.finds_written_tables) tables_ = batch.add(written_tables_statement());
  if (commits_at_once_) batch.append(committing_batch());
  return batch;
}

void WriteTransaction::add_writes(postgres::Batch& batch, bool returns_rows) {
  if (options_.manner == Manner::deletes_together) return add_joint_delete(batch);
  if (options_.manner == Manner::one_statement) {
    // A braced list would copy the statement, which holds all the rows.
    postgres::Batch bulk;
    bulk.add(planned_for(identity_, bulk_statement(write_, returns_rows)));
    writes_ = batch.append(std::move(bulk));
  } else {
    writes_ = batch.add_each(write_.rows, [&](const RowWrite& row) {
      return planned_for(identity_, write_statement(write_, row, returns_rows));
    });
  }
}

// In a joint delete, the policies see the rows as they were before any was deleted. So the deletes are first
// tried one by one, and rolled back. There, a row that is not found may have been deleted by an earlier row's
// cascade, or may be protected or hidden. Only if both ways delete the same number of rows were all such
// misses due to cascades.
void WriteTransaction::add_joint_delete(postgres::Batch& batch) {
  const postgres::Statement tally = deleted_rows_statement(*write_.collection().source);
  batch.add(keyword("savepoint in_order"));
  joint_delete_.in_order.before = batch.add(tally);
  joint_delete_.tries = batch.add_each(write_.rows, [this](const RowWrite& row) {
    return planned_for(identity_, write_statement(write_, row, false));
  });
  joint_delete_.in_order.after = batch.add(tally);
  batch.add(keyword("rollback to in_order"));
  joint_delete_.together.before = batch.add(tally);
  joint_delete_.statement = batch.add(planned_for(identity_, joint_delete_statement(write_)));
  joint_delete_.together.after = batch.add(tally);
}

postgres::Batch WriteTransaction::committing_batch() {
  postgres::Batch batch;
  if (key_) batch = {keyword("set local role none"), key_->store(*outcome_)};
  if (is_leaky()) batch.add(keyword("reset all"));
  batch.add(keyword("commit"));
  return batch;
}

postgres::Batch WriteTransaction::roll_back(Outcome outcome) {
  stage_ = Stage::rolling_back;
  written_tables_.clear();
  outcome_ = std::move(outcome);
  return {keyword("rollback")};
}

postgres::Batch WriteTransaction::next_batch(const postgres::BatchResult& result) {
  if (stage_ == Stage::claiming) {
    auto earlier = IdempotencyKey::earlier_answer(result.rows.back());
    if (!earlier) return writing_batch({});
    return roll_back(
        std::move(*earlier).map_error([](DataError error) { return WriteFailure{std::move(error)}; }));
  }
  if (stage_ == Stage::rereading) {
    take_reread_rows(result);
  } else if (stage_ != Stage::writing) {
    return {};
  } else if (auto failure = take_written_rows(result)) {
    outcome_ = fail_with(std::move(*failure));
  } else if (!rows_.empty() && rereads_rows()) {
    return rereading_batch();
  }
  if (outcome_) outcome_ = make_answer();
  if (commits_at_once_) return {};
  if (!outcome_) return roll_back(outcome_);
  stage_ = Stage::committing;
  return committing_batch();
}

std::optional<WriteFailure> WriteTransaction::take_written_rows(const postgres::BatchResult& result) {
  if (precondition_) {
    if (auto failure = check_precondition(result[precondition_])) return failure;
  }
  if (auto failure = check_counts(result)) return failure;
  rows_ = returned_rows(result);
  for (int row = 0; tables_ && row < result[tables_].size(); ++row)
    written_tables_.push_back(parse_number<postgres::Oid>(result[tables_].text(row, 0)).value_or(0));
  return std::nullopt;
}

postgres::Batch WriteTransaction::rereading_batch() {
  stage_ = Stage::rereading;
  // PostgreSQL has no list of arrays, so keys that hold one are looked up one at a time.
  const bool is_listable = std::ranges::none_of(write_.collection().key, [](const Field* field) {
    return field->column->type.kind == ColumnType::Kind::array;
  });
  std::vector<KeyList> lists;
  std::set<std::string_view> listed;
  for (const Row& row : rows_) {
    if (!has_whole_key(write_.collection(), row) || !listed.insert(row.key).second) continue;
    (is_listable && !lists.empty() ? lists.back() : lists.emplace_back()).emplace_back(row.key);
  }
  postgres::Batch batch;
  rereads_ = batch.add_each(lists, [this](const KeyList& keys) {
    return planned_for(identity_, rows_by_key_statement(*write_.target, keys, false));
  });
  // A view may read tables that the write has not locked.
  guard_ = batch.add(closing_check());
  return batch;
}

// A row keeps the values that the write returned unless rereading its key finds exactly one row. A trigger
// may have hidden or deleted it, and nothing makes the key of a view unique.
void WriteTransaction::take_reread_rows(const postgres::BatchResult& result) {
  absl::flat_hash_map<std::string, std::vector<RowPtr>> by_key;
  for (const postgres::Rows& rows : result[rereads_]) {
    for (const RowPtr& row : decode_rows(*write_.target, rows).value_or(std::vector<RowPtr>{}))
      by_key[row->key].push_back(row);
  }
  for (Row& row : rows_) {
    const std::vector<RowPtr>& found = by_key[row.key];
    if (found.size() == 1 && has_whole_key(write_.collection(), row)) row = *found.front();
  }
}

WriteTransaction::Outcome WriteTransaction::make_answer() const {
  WriteAnswer answer;
  for (const Row& row : rows_) {
    if (!request_.is_bulk) answer.etag = etag_of(*write_.target, row);
    if (request_.wants_rows) answer.json.append(answer.json.empty() ? "" : ",").append(row.json);
  }
  if (request_.is_bulk) answer.json = '[' + answer.json + ']';
  if (key_ && answer.json.size() > max_stored_answer) {
    return fail_with(WriteFailure{
        {400, "RESULT_TOO_LARGE",
         fmt::format("an Idempotency-Key keeps {} bytes of rows; write fewer, or prefer return=minimal",
                     max_stored_answer)}});
  }
  return answer;
}

std::optional<WriteFailure> WriteTransaction::check_counts(const postgres::BatchResult& result) const {
  if (options_.manner == Manner::deletes_together) return check_joint_delete(result);
  const postgres::RangeRows written = result[writes_];
  if (options_.manner == Manner::one_statement)
    return std::cmp_equal(written.front().affected(), write_.rows.size()) ? std::nullopt
                                                                          : std::optional{bulk_has_failed()};
  for (size_t item = 0; item < write_.rows.size(); ++item) {
    if (const int count = written[item].affected(); count != 1) return miscounted(write_, item, count);
  }
  return std::nullopt;
}

std::optional<WriteFailure> WriteTransaction::check_joint_delete(const postgres::BatchResult& result) const {
  const auto number_at = [&result](postgres::StatementHandle statement, size_t row = 0) {
    return parse_number<std::int64_t>(result[statement].text(static_cast<int>(row), 0)).value_or(0);
  };
  for (size_t item = 0; item < write_.rows.size(); ++item) {
    if (const auto count = static_cast<int>(number_at(joint_delete_.statement, item)); count != 1)
      return miscounted(write_, item, count);
  }
  const std::int64_t in_order =
      number_at(joint_delete_.in_order.after) - number_at(joint_delete_.in_order.before);
  const std::int64_t together =
      number_at(joint_delete_.together.after) - number_at(joint_delete_.together.before);
  const postgres::RangeRows tries = result[joint_delete_.tries];
  const auto misses = std::ranges::count(tries, 0, &postgres::Rows::affected);
  if (misses == 0 || (in_order == together && together > 0)) return std::nullopt;
  WriteFailure failure{row_is_protected()};
  if (misses == 1) failure.item = std::ranges::find(tries, 0, &postgres::Rows::affected) - tries.begin();
  return failure;
}

// Returns the written rows in the order of the request.
std::vector<Row> WriteTransaction::returned_rows(const postgres::BatchResult& result) const {
  if (write_.kind == WriteRequest::Kind::remove || write_.rows.empty() || result[writes_.front()].size() == 0)
    return {};
  const bool has_places =
      options_.manner == Manner::one_statement && write_.kind == WriteRequest::Kind::update;
  std::vector<Row> returned(write_.rows.size());
  size_t item = 0;
  for (const postgres::Rows& rows : result[writes_]) {
    for (int row = 0; row < rows.size(); ++row, ++item) {
      if (has_places) item = parse_number<size_t>(rows.text(row, rows.columns() - 1)).value_or(0) - 1;
      returned.at(item) = decode_cast_row(*write_.target, rows, row);
    }
  }
  return returned;
}

std::optional<WriteFailure> WriteTransaction::check_precondition(const postgres::Rows& rows) const {
  if (write_.parent)
    return rows.size() == 0 ? std::optional{no_such_row(*write_.parent->collection)} : std::nullopt;
  if (rows.size() != 1) return miscounted(write_, 0, rows.size());
  const std::string etag = etag_of(*write_.target, decode_cast_row(*write_.target, rows));
  if (matches_etag(*request_.if_match, etag)) return std::nullopt;
  return WriteFailure{{412, "PRECONDITION_FAILED", "the row has changed since that ETag was read",
                       fmt::format(R"({{"collection":{},"id":{},"expected":{},"current":{}}})",
                                   json_string(write_.collection().name), json_string(write_.rows.front().id),
                                   json_string(*request_.if_match), json_string(etag))}};
}

WriteTransaction::Outcome WriteTransaction::conclude(const postgres::BatchResult& result) {
  if (!result.error || stage_ == Stage::rolling_back) return std::move(outcome_);
  const postgres::DatabaseError& error = *result.error;
  const bool has_sent_commit = stage_ == Stage::committing || (stage_ == Stage::writing && commits_at_once_);
  // 08007 and 40003 are PostgreSQL's own codes for an unknown outcome, as from a foreign table's server.
  if (has_sent_commit && (error.may_have_run || error.sqlstate == "08007" || error.sqlstate == "40003")) {
    if (options_.finds_written_tables) written_tables_.push_back(write_.collection().source->table.oid);
    return fail_with(
        WriteFailure{{504, "WRITE_OUTCOME_UNKNOWN",
                      "the database's answer to the commit was lost, so the write may have happened; read "
                      "the row, or repeat the request if it had an Idempotency-Key"}});
  }
  written_tables_.clear();
  return fail_with(explain(result));
}

WriteFailure WriteTransaction::explain(const postgres::BatchResult& result) const {
  const postgres::DatabaseError& error = *result.error;
  const std::string& state = error.sqlstate;
  if (stage_ == Stage::claiming && (state == "42501" || state == "42P01" || state == "3F000")) {
    return {{503, "IDEMPOTENCY_UNAVAILABLE",
             "the server cannot use the table fanlight.idempotency_keys; see fanlight setup"}};
  }
  if (stage_ == Stage::rereading && error.kind == postgres::DatabaseError::Kind::statement &&
      result.failed_at(guard_) && state != "57014")
    return schema_has_moved();
  std::optional<size_t> item;
  if (stage_ == Stage::writing && error.kind == postgres::DatabaseError::Kind::statement) {
    if ((result.failed_at(opening_) || result.failed_at(guard_)) && state != "57014")
      return schema_has_moved();
    // The closing security check has not passed here, so nothing of the row is shown, not even its ETag.
    if (result.has_succeeded(precondition_)) {
      if (auto failure = check_precondition(result[precondition_])) {
        failure->error.details.clear();
        return std::move(*failure);
      }
    }
    item = result.failed_in(writes_);
    if (item && options_.manner == Manner::one_statement) return bulk_has_failed();
  }
  return describe_write_failure(write_, item, error);
}

}  // namespace fanlight::data
