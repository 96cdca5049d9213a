#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/catalog/catalog.h"

// Reads a policy's expression as PostgreSQL prints it, with every operation in parentheses of its own.
// Whatever is not understood gives nothing.
namespace fanlight::data {

struct PolicyRoute {
  std::string column;
  std::string values_sql;  // a query of one column that does not refer to the row
  bool is_constant = false;
};

// A row that passes the expression has, for one of these routes, one of its values in its column.
[[nodiscard]] std::optional<std::vector<PolicyRoute>> policy_routes(const Table& table,
                                                                    std::string_view expression);

// The table's columns that the expression may read.
[[nodiscard]] std::optional<std::set<std::string>> columns_read_by(const Table& table,
                                                                   std::string_view expression);

}  // namespace fanlight::data
