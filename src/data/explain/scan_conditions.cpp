#include "data/explain/scan_conditions.h"

#include <algorithm>
#include <array>
#include <functional>

#include "data/analysis/policy_text.h"
#include "drivers/postgres/sql_tokens.h"

namespace fanlight::data {
namespace {

// Under row-level security a client's filter can use an index only if its operator is leakproof, and those of
// enums and numerics are not. A boolean is not selective enough.
bool is_worth_indexing(const Column& column) {
  using enum ColumnType::Kind;
  return std::ranges::count(std::array{integer, text, uuid, date, timestamp, timestamptz}, column.type.kind) >
         0;
}

// A plan prints a condition as a policy is printed, but for the alias before the row's own columns.
std::string without_alias(std::string_view condition, const std::string& alias) {
  std::string text;
  const char* copied = condition.begin();
  for (const postgres::SqlToken& token : postgres::sql_tokens(condition)) {
    const std::string_view rest{token.source.end(), condition.end()};
    if (!token.is_name() || token.text != alias || !rest.starts_with('.')) continue;
    text.append(copied, token.source.begin());
    copied = rest.begin() + 1;
  }
  return text.append(copied, condition.end());
}

// Whether the route's value may differ from row to row. No index can find the rows that equal such a value.
bool varies_by_row(const Catalog& catalog, const PolicyRoute& route) {
  return std::ranges::any_of(
      postgres::sql_tokens(route.values_sql), [&catalog](const postgres::SqlToken& token) {
        const auto is_volatile_call = [&token](const auto& entry) {
          return entry.second.is_volatile && entry.second.name.name == token.text;
        };
        return token.is_name() &&
               (token.is({"subplan"}) || std::ranges::any_of(catalog.functions, is_volatile_call));
      });
}

bool is_converted(const Column& column, std::string_view condition) {
  const auto is_cast = [condition](const std::string& name) {
    return condition.find('(' + name + ")::text") != std::string_view::npos;
  };
  return column.type.kind != ColumnType::Kind::text &&
         (is_cast(column.name) || is_cast(postgres::quote_identifier(column.name)));
}

}  // namespace

ScanConditions scan_conditions(const Catalog& catalog, const Table& table, Json scan) {
  std::string condition = "true";
  for (const std::string_view key : {"Filter", "Index Cond", "Recheck Cond"}) {
    if (const auto text = scan[key].as_string())
      condition += " and " + without_alias(*text, scan["Alias"].as_string().value_or(""));
  }

  // Of several equalities policy_routes() picks one, so it is shown one candidate at a time.
  Table trial{.name = table.name, .columns = table.columns};
  for (Column& column : trial.columns) column.has_plain_equality = false;
  ScanConditions conditions;
  for (Column& column : trial.columns) {
    if (!is_worth_indexing(column) || is_converted(column, condition)) continue;
    column.has_plain_equality = true;
    const auto routes = policy_routes(trial, condition);
    column.has_plain_equality = false;
    if (!routes || std::ranges::any_of(*routes, std::bind_front(varies_by_row, std::cref(catalog)))) continue;
    const bool is_list =
        routes->size() > 1 || routes->front().values_sql.starts_with("select pg_catalog.unnest");
    (is_list ? conditions.listed : conditions.equal).insert(column.name);
  }
  return conditions;
}

}  // namespace fanlight::data
