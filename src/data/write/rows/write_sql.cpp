#include "data/write/rows/write_sql.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "data/query/sql/sql_writer.h"

namespace fanlight::data {
namespace {

constexpr auto written_alias = SqlWriter::Alias::root;

// Lists every field with a cast, so that a committed row can be decoded even if a migration has just changed
// a column's type.
void write_whole_row(SqlWriter& sql, const Collection& collection) {
  for (const Field& field : collection.fields) {
    (sql << (&field == &collection.fields.front() ? "" : ", ")).column(written_alias, *field.column);
    sql << "::" << field.column->type.sql_name;
  }
}

void write_row_condition(SqlWriter& sql, const Query& row) {
  (sql << " where ").filter(written_alias, *row.collection, row.selection.filter);
}

// `||` would join an object and an array without complaint, so each form calls a function that fails for the
// wrong one.
std::string changed_json(Assignment::Op op, const std::string& column, const std::string& operand) {
  const std::string held = fmt::format("coalesce(nullif({}::pg_catalog.jsonb, 'null'), '{}')", column,
                                       op == Assignment::Op::merge ? "{}" : "[]");
  if (op == Assignment::Op::pull) {
    return fmt::format(
        "(select coalesce(pg_catalog.jsonb_agg(u.item order by u.place), '[]') from "
        "pg_catalog.jsonb_array_elements({})"
        " with ordinality u (item, place) where u.item not in (select "
        "pg_catalog.jsonb_array_elements({}::pg_catalog.jsonb)))",
        held, operand);
  }
  const std::string size =
      op == Assignment::Op::push
          ? fmt::format("pg_catalog.jsonb_array_length({})", held)
          : fmt::format("(select pg_catalog.count(*) from pg_catalog.jsonb_object_keys({}))", held);
  return fmt::format("case when {} >= 0 then {} || {}::pg_catalog.jsonb end", size, held, operand);
}

std::string new_value(SqlWriter& sql, const Assignment& assignment) {
  const ColumnType& type = assignment.field->column->type;
  std::string operand = sql.parameter(assignment.value, type.sql_name);
  if (assignment.op == Assignment::Op::set) return operand;
  const std::string column = sql.expression(written_alias, {assignment.field});
  if (assignment.op == Assignment::Op::increment) return fmt::format("coalesce({}, 0) + {}", column, operand);
  if (type.kind != ColumnType::Kind::array) return changed_json(assignment.op, column, operand);
  if (assignment.op == Assignment::Op::push)
    return fmt::format("pg_catalog.array_cat({}, {})", column, operand);
  return fmt::format(
      "array(select u.item from pg_catalog.unnest({}) with ordinality u (item, place)"
      " where pg_catalog.array_position({}, u.item) is null order by u.place)",
      column, operand);
}

// An upsert never changes an existing row's key or its parent.
void write_conflict_clause(SqlWriter& sql, const Write& write, const RowWrite& row) {
  std::vector<std::string> targets;
  targets.reserve(write.conflict_fields.size());
  for (const Field* field : write.conflict_fields)
    targets.push_back(postgres::quote_identifier(field->column->name));
  std::vector<std::string> changes;
  for (const Assignment& each : row.assignments) {
    if (std::ranges::count(write.conflict_fields, each.field) +
            std::ranges::count(write.collection().key, each.field) ==
        0)
      changes.push_back(
          fmt::format("{0} = excluded.{0}", postgres::quote_identifier(each.field->column->name)));
  }
  // DO NOTHING would return no row.
  if (changes.empty()) changes.push_back(fmt::format("{0} = t0.{0}", targets.front()));
  sql << fmt::format(" on conflict ({}) do update set {} where true", fmt::join(targets, ", "),
                     fmt::join(changes, ", "));
  for (const auto& [theirs, ours] : write.link)
    sql << fmt::format(" and t0.{0} = excluded.{0}", postgres::quote_identifier(ours->name));
}

void write_insert_head(SqlWriter& sql, const Write& write, const RowWrite& row) {
  std::vector<std::string> columns;
  columns.reserve(row.assignments.size() + write.link.size());
  for (const Assignment& each : row.assignments)
    columns.push_back(postgres::quote_identifier(each.field->column->name));
  for (const auto& [theirs, ours] : write.link) columns.push_back(postgres::quote_identifier(ours->name));
  sql << "insert into " << write.collection().source->table.sql_name << " as t0 ";
  sql << (columns.empty() ? "default values"
                          : fmt::format("({}) {}select ", fmt::join(columns, ", "),
                                        write.has_drawn_keys ? "overriding system value " : ""));
}

// Under a nested path, the statement inserts nothing if the parent has been deleted meanwhile, or has NULL in
// a column that the row would refer to.
void write_insert(SqlWriter& sql, const Write& write, const RowWrite& row) {
  write_insert_head(sql, write, row);
  std::string_view comma;
  for (const Assignment& each : row.assignments) sql << std::exchange(comma, ", ") << new_value(sql, each);
  for (const auto& [theirs, ours] : write.link)
    (sql << std::exchange(comma, ", ")).column(written_alias, *theirs);
  if (write.parent) {
    (sql << " from ").table(written_alias, *write.parent->collection->source);
    write_row_condition(sql, *write.parent);
    for (const auto& [theirs, ours] : write.link) {
      (sql << " and ").column(written_alias, *theirs);
      sql << " is not null";
    }
  }
  if (!write.conflict_fields.empty()) write_conflict_clause(sql, write, row);
}

void write_update_or_delete_head(SqlWriter& sql, const Write& write) {
  (sql << (write.kind == WriteRequest::Kind::update ? "update " : "delete from "))
      .table(written_alias, *write.collection().source);
}

// The comparisons that find the row, in the key's order. The filter has another form if the path is nested or
// the id cannot be a key.
const std::vector<Filter>& key_of(const RowWrite& row) { return row.row->selection.filter.children; }

bool is_plain_key_part(const Filter& part) {
  return part.kind == Filter::Kind::comparison && part.cast == Cast::own && part.operand.is_whole_field() &&
         part.operand.field->column->has_plain_equality;
}

// The write's rows as the table `u`: its values as text in v0, v1…, its key in k0, k1…, and its place. The
// key is not cast there, since row-level security keeps a condition with a cast from using an index.
void write_row_list(SqlWriter& sql, const Write& write) {
  std::vector<std::string> arrays;
  std::vector<std::string> names;
  const auto add = [&](std::string name, std::string_view type, const auto& value_of) {
    std::vector<postgres::Parameter> values(write.rows.size());
    std::ranges::transform(write.rows, values.begin(), value_of);
    arrays.push_back(
        fmt::format("pg_catalog.unnest({})", sql.parameter(postgres::array_parameter(values), type, true)));
    names.push_back(std::move(name));
  };
  const RowWrite& first = write.rows.front();
  for (size_t at = 0; at < first.assignments.size(); ++at)
    add(fmt::format("v{}", at), "pg_catalog.text",
        [at](const RowWrite& row) { return row.assignments[at].value; });
  for (size_t at = 0; first.row && at < key_of(first).size(); ++at)
    add(fmt::format("k{}", at), key_of(first)[at].operand.type().sql_name,
        [at](const RowWrite& row) { return key_of(row)[at].values.front(); });
  sql << fmt::format("rows from ({}) with ordinality u ({}, place)", fmt::join(arrays, ", "),
                     fmt::join(names, ", "));
}

}  // namespace

postgres::Statement write_statement(const Write& write, const RowWrite& row, bool returns_row) {
  if (write.kind == WriteRequest::Kind::update && row.assignments.empty()) return lock_statement(*row.row);
  SqlWriter sql;
  if (write.kind == WriteRequest::Kind::create) {
    write_insert(sql, write, row);
  } else {
    write_update_or_delete_head(sql, write);
    for (const Assignment& each : row.assignments) {
      sql << (&each == &row.assignments.front() ? " set " : ", ")
          << postgres::quote_identifier(each.field->column->name) << " = " << new_value(sql, each);
    }
    write_row_condition(sql, *row.row);
  }
  if (returns_row) write_whole_row(sql << " returning ", write.collection());
  return sql.finish();
}

bool fits_one_statement(const Write& write) {
  if (write.rows.size() < 2 || write.parent || !write.collection().source->has_independent_rows) return false;
  const std::vector<Assignment>& model = write.rows.front().assignments;
  if (model.empty() && write.kind != WriteRequest::Kind::remove) return false;
  if (write.kind != WriteRequest::Kind::create && !write.has_unique_key()) return false;
  const auto sets_same_field = [](const Assignment& one, const Assignment& other) {
    return one.op == Assignment::Op::set && one.field == other.field;
  };
  return std::ranges::all_of(write.rows, [&](const RowWrite& row) {
    return std::ranges::equal(row.assignments, model, sets_same_field) &&
           (!row.row || std::ranges::all_of(key_of(row), is_plain_key_part));
  });
}

postgres::Statement bulk_statement(const Write& write, bool returns_rows) {
  const RowWrite& first = write.rows.front();
  const bool is_update = write.kind == WriteRequest::Kind::update;
  std::vector<std::string> values;
  values.reserve(first.assignments.size());
  for (const Assignment& each : first.assignments) {
    const Column& column = *each.field->column;
    values.push_back(fmt::format("{}u.v{}::{}",
                                 is_update ? postgres::quote_identifier(column.name) + " = " : "",
                                 values.size(), column.type.sql_name));
  }
  SqlWriter sql;
  if (write.kind == WriteRequest::Kind::create) {
    write_insert_head(sql, write, first);
    write_row_list(sql << fmt::format("{} from ", fmt::join(values, ", ")), write);
    sql << " order by u.place";
    if (!write.conflict_fields.empty()) write_conflict_clause(sql, write, first);
  } else {
    write_update_or_delete_head(sql, write);
    write_row_list(sql << (is_update ? fmt::format(" set {} from ", fmt::join(values, ", ")) : " using "),
                   write);
    for (size_t at = 0; at < key_of(first).size(); ++at) {
      (sql << (at == 0 ? " where " : " and "))
          .column(written_alias, *key_of(first)[at].operand.field->column);
      sql << fmt::format(" = u.k{}", at);
    }
  }
  if (returns_rows) write_whole_row(sql << " returning ", write.collection());
  if (returns_rows && is_update) sql << ", u.place";
  return sql.finish();
}

postgres::Statement joint_delete_statement(const Write& write) {
  SqlWriter sql;
  std::vector<std::string> counts;
  counts.reserve(write.rows.size());
  for (const RowWrite& row : write.rows) {
    sql << fmt::format("{} d{} as (delete from ", counts.empty() ? "with" : ",", counts.size());
    sql.table(written_alias, *write.collection().source);
    write_row_condition(sql, *row.row);
    sql << " returning true)";
    counts.push_back(fmt::format("((select pg_catalog.count(*) from d{}))", counts.size()));
  }
  return (sql << fmt::format(" values {}", fmt::join(counts, ", "))).finish();
}

postgres::Statement deleted_rows_statement(const Source& source) {
  return {
      "select pg_catalog.sum(pg_catalog.pg_stat_get_xact_tuples_deleted(relation))"
      " from pg_catalog.unnest($1::pg_catalog.oid[]) as relation",
      {postgres::oid_array(source.stored_in)},
      true};
}

postgres::Statement lock_statement(const Query& row) {
  SqlWriter sql;
  write_whole_row(sql << "select ", *row.collection);
  (sql << " from ").table(written_alias, *row.collection->source);
  write_row_condition(sql, row);
  return (sql << " for no key update of t0").finish();
}

postgres::Statement written_tables_statement() {
  return {
      "select relation from pg_catalog.pg_locks"
      " where pid = pg_catalog.pg_backend_pid() and locktype = 'relation' and mode = 'RowExclusiveLock'",
      {},
      true};
}

}  // namespace fanlight::data
