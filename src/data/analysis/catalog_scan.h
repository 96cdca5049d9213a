#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "data/catalog/catalog.h"

// Finds what stored code uses. pg_depend cannot say: it leaves out built-in functions and all of a body that
// is kept as text.
namespace fanlight::data {

// Names in a function's body that have yet to be looked up. Most of those that match no object are aliases or
// keywords.
struct Mentions {
  std::set<QualifiedName> tables;
  std::set<QualifiedName> functions;
  std::set<std::string> attributes;  // `row.name` is a call if a function of that name takes the row
};

// Adds to `uses` what the text of a pg_node_tree uses.
void scan_node_tree(std::string_view tree, Uses& uses);

// Scans a body in SQL or PL/pgSQL, and returns the names to look up.
[[nodiscard]] Mentions scan_function_body(std::string_view body, Uses& uses);

[[nodiscard]] std::vector<std::string> parse_search_path(std::string_view setting);

// What follows each occurrence of the label in a node tree, up to the next space.
[[nodiscard]] std::vector<std::string_view> words_after(std::string_view tree, std::string_view label);

}  // namespace fanlight::data
