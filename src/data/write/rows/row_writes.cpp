#include "data/write/rows/row_writes.h"

#include <algorithm>
#include <set>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "base/json/json_writer.h"
#include "base/text.h"
#include "data/query/sql/sql.h"
#include "data/read/reader.h"
#include "data/write/rows/drawn_keys.h"
#include "data/write/rows/write_sql.h"

namespace fanlight::data {
namespace {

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
  return {{Fault::not_found, "NOT_FOUND", collection.name + " has no such row"}};
}

WriteFailure miscounted(const Write& write, size_t item, int count) {
  using enum WriteFailure::Remedy;
  if (count > 1)
    return {{Fault::conflict, "CONFLICT", "the id names more than one row, so the key is not unique"},
            none,
            item};
  if (write.kind != WriteRequest::Kind::create) return {no_such_row(write.collection()).error, look, item};
  return {{Fault::conflict, "CONFLICT",
           "no row was written: a trigger skipped it, it has another parent, or its parent has gone or has "
           "no value to refer to"},
          none,
          item};
}

WriteFailure bulk_has_failed() { return {.remedy = WriteFailure::Remedy::row_by_row}; }

}  // namespace

RowWrites::RowWrites(Write write, const WriteRequest& request, const identity::SqlIdentity& identity,
                     WriteManner::Bulk manner)
    : write_{std::move(write)}, request_{request}, identity_{identity}, manner_{manner} {
  if (manner == WriteManner::Bulk::one_statement && !fits_one_statement(write_))
    manner_ = WriteManner::Bulk::row_by_row;
}

bool RowWrites::is_all_or_nothing() const {
  const Table& table = write_.collection().source->table;
  if (write_.rows.size() != 1 || write_.parent || request_.if_match || write_.has_drawn_keys ||
      table.kind != Table::Kind::ordinary || table.has_write_hooks)
    return false;
  return write_.kind == WriteRequest::Kind::create || write_.has_unique_key();
}

// Rows are returned only if they are needed: without RETURNING, a user may insert a row that they may not
// read.
bool RowWrites::gives_rows() const {
  if (write_.kind == WriteRequest::Kind::remove || write_.rows.empty()) return false;
  return request_.wants_rows || (write_.kind == WriteRequest::Kind::update && !request_.is_bulk);
}

// RETURNING is evaluated before AFTER triggers run, and they may change the rows again. On a view, RETURNING
// gives whatever an INSTEAD OF trigger or a rule says, or columns that are computed from the old rows.
bool RowWrites::rereads_rows() const {
  const Table& table = write_.collection().source->table;
  return gives_rows() && !write_.collection().key.empty() &&
         (table.fires_after_writes || table.kind == Table::Kind::view);
}

bool RowWrites::may_be_revealed_by_trigger() const {
  return write_.kind == WriteRequest::Kind::create && write_.conflict_fields.empty() && rereads_rows() &&
         write_.collection().source->table.kind != Table::Kind::view;
}

Async<Result<void, WriteFailure>> RowWrites::draw_keys(WriteTransaction& transaction) {
  manner_ = WriteManner::Bulk::row_by_row;
  co_return co_await data::draw_keys(write_, identity_, transaction);
}

void RowWrites::add_writes(postgres::Batch& batch) {
  const bool is_delete = write_.kind == WriteRequest::Kind::remove;
  const bool returns_rows =
      is_delete ? request_.if_match.has_value() : gives_rows() && !write_.has_drawn_keys;
  if (write_.parent) precondition_ = batch.add(planned(rows_statement(*write_.parent)));
  if (request_.if_match && !is_delete) precondition_ = batch.add(planned(lock_statement(*write_.target)));
  if (manner_ == WriteManner::Bulk::deletes_together) {
    joint_delete_ = add_joint_delete(batch);
  } else if (manner_ == WriteManner::Bulk::row_by_row) {
    writes_ = batch.add_each(write_.rows, [&](const RowWrite& row) {
      return planned(write_statement(write_, row, returns_rows));
    });
  } else {
    // A braced list would copy the statement, which holds all the rows.
    postgres::Batch bulk;
    bulk.add(planned(bulk_statement(write_, returns_rows)));
    writes_ = batch.append(std::move(bulk));
  }
  // A delete's ETag is checked on the row that the delete returns. Locking the row first would need the
  // UPDATE privilege.
  if (request_.if_match && is_delete) precondition_ = writes_.front();
}

postgres::Statement RowWrites::planned(postgres::Statement statement) const {
  return planned_for(identity_, *write_.target, std::move(statement));
}

// In a joint delete, the policies see the rows as they were before any was deleted. So the deletes are first
// tried one by one, and rolled back. There, a row that is not found may have been deleted by an earlier row's
// cascade, or may be protected or hidden. Only if both ways delete the same number of rows were all such
// misses due to cascades.
RowWrites::JointDelete RowWrites::add_joint_delete(postgres::Batch& batch) const {
  JointDelete joint;
  const postgres::Statement tally = deleted_rows_statement(*write_.collection().source);
  batch.add({"savepoint in_order", {}, true});
  joint.in_order.before = batch.add(tally);
  joint.tries = batch.add_each(
      write_.rows, [this](const RowWrite& row) { return planned(write_statement(write_, row, false)); });
  joint.in_order.after = batch.add(tally);
  batch.add({"rollback to in_order", {}, true});
  joint.together.before = batch.add(tally);
  joint.statement = batch.add(planned(joint_delete_statement(write_)));
  joint.together.after = batch.add(tally);
  return joint;
}

std::optional<WriteFailure> RowWrites::take_writes(const postgres::BatchResult& result) {
  std::optional<WriteFailure> failure = result.error ? explain(result) : check_writes(result);
  if (failure && failure->remedy == WriteFailure::Remedy::look)
    failure->row = row_request(request_, write_.rows[*failure->item].id);
  if (!failure && !result.error && gives_rows() && !write_.has_drawn_keys)
    rows_ = returned_rows(result[writes_]);
  return failure;
}

std::optional<WriteFailure> RowWrites::explain(const postgres::BatchResult& result) const {
  // The closing security check has not passed here, so nothing of the row is shown, not even its ETag.
  if (result.has_succeeded(precondition_)) {
    if (auto failure = check_precondition(result[precondition_])) {
      failure->error.details.clear();
      return failure;
    }
  }
  const std::optional<size_t> item = result.failed_in(writes_);
  if (!item) {
    const bool has_run = manner_ == WriteManner::Bulk::row_by_row && !write_.rows.empty() &&
                         result.has_succeeded(writes_.back());
    // A row that was not found is the likely cause of what failed after it.
    return has_run && !precondition_ ? check_writes(result) : std::nullopt;
  }
  if (manner_ == WriteManner::Bulk::one_statement) return bulk_has_failed();
  WriteFailure failure = describe_write_failure(write_, item, *result.error);
  if (result.error->sqlstate == "42501" && may_be_revealed_by_trigger())
    failure.remedy = WriteFailure::Remedy::draw_keys;
  return failure;
}

std::optional<WriteFailure> RowWrites::check_writes(const postgres::BatchResult& result) const {
  if (auto failure = precondition_ ? check_precondition(result[precondition_]) : std::nullopt) return failure;
  if (manner_ == WriteManner::Bulk::deletes_together) return check_joint_delete(joint_delete_, result);
  const postgres::RangeRows written = result[writes_];
  if (manner_ == WriteManner::Bulk::one_statement)
    return std::cmp_equal(written.front().affected(), write_.rows.size()) ? std::nullopt
                                                                          : std::optional{bulk_has_failed()};
  for (size_t item = 0; item < write_.rows.size(); ++item) {
    if (const int count = written[item].affected(); count != 1) return miscounted(write_, item, count);
  }
  return std::nullopt;
}

std::optional<WriteFailure> RowWrites::check_joint_delete(const JointDelete& joint,
                                                          const postgres::BatchResult& result) const {
  const auto number_at = [&result](postgres::StatementHandle statement, size_t row = 0) {
    return parse_number<std::int64_t>(result[statement].text(static_cast<int>(row), 0)).value_or(0);
  };
  for (size_t item = 0; item < write_.rows.size(); ++item) {
    if (const auto count = static_cast<int>(number_at(joint.statement, item)); count != 1)
      return miscounted(write_, item, count);
  }
  const std::int64_t in_order = number_at(joint.in_order.after) - number_at(joint.in_order.before);
  const std::int64_t together = number_at(joint.together.after) - number_at(joint.together.before);
  const postgres::RangeRows tries = result[joint.tries];
  const auto misses = std::ranges::count(tries, 0, &postgres::Rows::affected);
  if (misses == 0 || (in_order == together && together > 0)) return std::nullopt;
  WriteFailure failure{row_is_protected()};
  if (misses == 1) failure.item = std::ranges::find(tries, 0, &postgres::Rows::affected) - tries.begin();
  return failure;
}

// Returns the written rows in the order of the request.
std::vector<Row> RowWrites::returned_rows(postgres::RangeRows written) const {
  const bool has_places =
      manner_ == WriteManner::Bulk::one_statement && write_.kind == WriteRequest::Kind::update;
  std::vector<Row> returned(write_.rows.size());
  size_t item = 0;
  for (const postgres::Rows& rows : written) {
    for (int row = 0; row < rows.size(); ++row, ++item) {
      if (has_places) item = parse_number<size_t>(rows.text(row, rows.columns() - 1)).value_or(0) - 1;
      returned.at(item) = decode_cast_row(*write_.target, rows, row);
    }
  }
  return returned;
}

std::optional<WriteFailure> RowWrites::check_precondition(const postgres::Rows& rows) const {
  if (write_.parent)
    return rows.size() == 0 ? std::optional{no_such_row(*write_.parent->collection)} : std::nullopt;
  if (rows.size() != 1) return miscounted(write_, 0, rows.size());
  const std::string etag = etag_of(*write_.target, decode_cast_row(*write_.target, rows));
  if (matches_etag(*request_.if_match, etag)) return std::nullopt;
  return WriteFailure{{Fault::precondition_failed, "PRECONDITION_FAILED",
                       "the row has changed since that ETag was read",
                       json_object("collection", write_.collection().name, "id", write_.rows.front().id,
                                   "expected", *request_.if_match, "current", etag)}};
}

void RowWrites::add_rereads(postgres::Batch& batch) {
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
  // A client may spell a key in another way than PostgreSQL prints it, so each of these has a statement.
  std::vector<std::string> drawn;
  if (write_.has_drawn_keys) drawn = assigned_keys(write_);
  for (const std::string& key : drawn) lists.emplace_back().emplace_back(key);
  rereads_ = batch.add_each(lists, [this](const KeyList& keys) {
    return planned(rows_by_key_statement(*write_.target, keys, false));
  });
}

// A row keeps the values that the write returned unless rereading its key finds exactly one row. A trigger
// may have hidden or deleted it, and nothing makes the key of a view unique.
std::optional<WriteFailure> RowWrites::take_rereads(const postgres::BatchResult& result) {
  absl::flat_hash_map<std::string, std::vector<RowPtr>> by_key;
  for (const postgres::Rows& found : result[rereads_]) {
    const auto decoded =
        fits_schema(*write_.target, found) ? decode_rows(*write_.target, found) : std::vector<RowPtr>{};
    if (write_.has_drawn_keys && decoded.size() != 1) return new_row_stays_hidden(rows_.size());
    if (write_.has_drawn_keys) rows_.push_back(*decoded.front());
    for (const RowPtr& row : decoded) by_key[row->key].push_back(row);
  }
  for (Row& row : rows_) {
    const std::vector<RowPtr>& found = by_key[row.key];
    if (found.size() == 1 && has_whole_key(write_.collection(), row)) row = *found.front();
  }
  return std::nullopt;
}

}  // namespace fanlight::data
