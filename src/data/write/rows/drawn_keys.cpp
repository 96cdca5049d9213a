#include "data/write/rows/drawn_keys.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "data/write/write_transaction.h"

namespace fanlight::data {
namespace {

// One key column, and the rows that give it no value.
struct MissingPart {
  const Field* field = nullptr;
  std::vector<RowWrite*> rows;
  postgres::StatementHandle statement;
};

const Assignment* assignment_to(const RowWrite& row, const Field* field) {
  const auto found = std::ranges::find(row.assignments, field, &Assignment::field);
  return found == row.assignments.end() ? nullptr : &*found;
}

// Selects the column's default as SQL, and whether the login should evaluate it. An insert needs no grant on
// an identity column's sequence, so the user may well have none.
postgres::Statement default_statement(const Table& table, const Column& column) {
  return {
      "select coalesce('pg_catalog.nextval(' || pg_catalog.quote_literal(sequence) || ')',"
      " (select pg_catalog.pg_get_expr(adbin, adrelid) from pg_catalog.pg_attrdef"
      " where adrelid = attrelid and adnum = attnum and attgenerated = '')),"
      " not pg_catalog.has_sequence_privilege(sequence, 'usage, update')"
      " from pg_catalog.pg_attribute, lateral (select case when attidentity <> '' then"
      " pg_catalog.pg_get_serial_sequence($1::pg_catalog.text, attname) end) s (sequence)"
      " where attrelid = $1::pg_catalog.text::pg_catalog.regclass and attname = $2",
      {table.sql_name, column.name}};
}

}  // namespace

Async<Result<void, WriteFailure>> draw_keys(Write& write, const identity::SqlIdentity& identity,
                                            WriteTransaction& transaction) {
  const Result<void, WriteFailure> success;
  postgres::Batch& batch = transaction.batch();
  std::vector<MissingPart> parts;
  write.has_drawn_keys = true;
  for (const Field* field : write.collection().key) {
    MissingPart part{field};
    for (RowWrite& row : write.rows) {
      if (assignment_to(row, field) == nullptr) part.rows.push_back(&row);
    }
    if (part.rows.empty()) continue;
    const auto is_linked = [field](const auto& pair) { return pair.second == field->column; };
    if (std::ranges::any_of(write.link, is_linked)) co_return fail_with(new_row_stays_hidden(0));
    part.statement = batch.add(default_statement(write.collection().source->table, *field->column));
    parts.push_back(std::move(part));
  }
  if (parts.empty()) co_return success;

  auto result = co_await transaction.send(WriteTransaction::Then::write);
  if (!result) co_return fail_with(std::move(result.error()));
  if (result->error) co_return fail_with(describe_write_failure(*result->error));
  for (MissingPart& part : parts) {
    const postgres::Rows& found = (*result)[part.statement];
    if (found.size() == 0 || !found.value(0, 0)) co_return fail_with(new_row_stays_hidden(0));
    const bool needs_login = found.is_true(0, 1);
    if (needs_login) batch.add({"set local role none", {}, true});
    part.statement =
        batch.add({fmt::format("select ({})::{} from pg_catalog.generate_series(1, {})", found.text(0, 0),
                               part.field->column->type.sql_name, part.rows.size())});
    if (needs_login) batch.add({"select pg_catalog.set_config('role', $1, true)", {identity.role}, true});
  }

  result = co_await transaction.send(WriteTransaction::Then::write);
  if (!result) co_return fail_with(std::move(result.error()));
  if (result->error)
    co_return fail_with(result->error->sqlstate == "42501" ? new_row_stays_hidden(0)
                                                           : describe_write_failure(*result->error));
  for (const MissingPart& part : parts) {
    for (int place = 0; RowWrite * row : part.rows) {
      const auto value = (*result)[part.statement].value(place++, 0);
      row->assignments.push_back({part.field, Assignment::Op::set, postgres::Parameter{value}});
    }
  }
  co_return success;
}

std::vector<std::string> assigned_keys(const Write& write) {
  std::vector<std::string> keys;
  for (const RowWrite& row : write.rows) {
    std::string& key = keys.emplace_back();
    for (const Field* field : write.collection().key) {
      if (field != write.collection().key.front()) key += '\0';
      key += assignment_to(row, field)->value.value_or("");
    }
  }
  return keys;
}

WriteFailure new_row_stays_hidden(size_t item) {
  return {{Fault::forbidden, "FORBIDDEN",
           "the database's policies or grants do not allow this write, or do not show you the new row; "
           "return=minimal creates a row without reading it",
           json_object("sqlstate", "42501")},
          WriteFailure::Remedy::none,
          item};
}

}  // namespace fanlight::data
