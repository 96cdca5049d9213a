#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json/json.h"

// PostgreSQL's own parser, from libpg_query. A tree is JSON, in which a node is {"Kind": {fields}} and a
// field that is false, zero or empty is left out.
namespace fanlight::data {

// Each gives nullopt for text that the parser refuses, or that is too long or too deeply nested.
[[nodiscard]] std::optional<std::string> parse_sql(const std::string& sql);
[[nodiscard]] std::optional<std::string> parse_plpgsql(const std::string& create_function);

struct SqlNode {
  explicit SqlNode(Json node);

  [[nodiscard]] Json operator[](std::string_view field) const { return fields[field]; }

  std::string kind;  // empty if the node is missing
  Json fields;
};

// The items of a list, or none if it is missing.
[[nodiscard]] std::vector<Json> items_of(Json list);

// The parts of a dotted name, with an empty one for `*`.
[[nodiscard]] std::vector<std::string> names_of(Json list);

}  // namespace fanlight::data
