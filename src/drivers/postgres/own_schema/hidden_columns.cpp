#include "drivers/postgres/own_schema/hidden_columns.h"

#include "base/text.h"
#include "drivers/postgres/own_schema/migrations.h"

namespace fanlight::postgres {

std::string hidden_columns_table_sql() {
  return R"(
  create table if not exists fanlight.hidden_columns (
    hidden_as text, table_oid oid, column_number int, table_name text, column_name text,
    primary key (hidden_as, table_oid, column_number, table_name, column_name));)" +
         make_relation_private("fanlight.hidden_columns");
}

Statement may_keep_hidden_columns_statement() {
  return {
      "select from pg_class c join pg_namespace n on n.oid = c.relnamespace"
      " where nspname = 'fanlight' and relname = $1 and has_schema_privilege(n.oid, 'usage')"
      " and has_table_privilege(c.oid, 'select') and has_table_privilege(c.oid, 'insert')",
      {std::string{hidden_columns_table}}};
}

Statement hidden_columns_statement() {
  return {"select hidden_as, table_oid, column_number, table_name, column_name from fanlight.hidden_columns"};
}

HiddenColumn read_hidden_column(const Rows& rows, int row) {
  return {std::string{rows.text(row, 0)}, parse_number<Oid>(rows.text(row, 1)).value_or(0),
          parse_number<int>(rows.text(row, 2)).value_or(0), std::string{rows.text(row, 3)},
          std::string{rows.text(row, 4)}};
}

Batch store_hidden_columns(const std::set<HiddenColumn>& columns) {
  Batch batch{{"select pg_catalog.set_config('lock_timeout', '1s', true)"}};
  for (const HiddenColumn& column : columns) {
    batch.add(
        {"insert into fanlight.hidden_columns (hidden_as, table_oid, column_number, table_name, column_name)"
         " values ($1, $2, $3, $4, $5) on conflict do nothing",
         {column.hidden_as, std::to_string(column.table), std::to_string(column.number), column.table_name,
          column.name}});
  }
  return batch;
}

}  // namespace fanlight::postgres
