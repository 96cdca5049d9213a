#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/catalog/catalog.h"

// Parses a policy's expression as PostgreSQL prints it, with every operation in parentheses of its own. The
// functions return nullopt for whatever they do not understand.
namespace fanlight::data {

struct PolicyRoute {
  std::string column;
  std::string values_sql;  // a query of one column that does not refer to the row
  bool is_constant = false;
};

// Finds routes such that every row that passes the expression matches at least one: the row's value in the
// route's column is among the route's values.
[[nodiscard]] std::optional<std::vector<PolicyRoute>> policy_routes(const Table& table,
                                                                    std::string_view expression);

// The table's columns that the expression may read.
[[nodiscard]] std::optional<std::set<std::string>> columns_read_by(const Table& table,
                                                                   std::string_view expression);

}  // namespace fanlight::data
