#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json/json.h"
#include "data/analysis/function_body.h"
#include "data/catalog/catalog.h"

// Turns the JSON that the catalog's statements return into objects, each with its references to other
// objects.
namespace fanlight::data {

struct FunctionEntry {
  Function function;
  bool takes_row = false;
  std::string owner_name;
  std::optional<Mentions> mentions;  // if its body is text
  bool wants_printed_body = false;   // its body is kept as a tree
  bool is_plain_function = false;    // not a procedure, an aggregate or a window function
  postgres::Oid result = 0;          // its type
};

struct RoleEntry {
  Role role;
  std::set<postgres::Oid> member_of;
};

struct TypeEntry {
  QualifiedName name;
  bool is_enum = false;
  postgres::Oid base = 0;         // of a domain
  postgres::Oid element = 0;      // of an array
  std::set<postgres::Oid> parts;  // the base, the element, a range's bounds and a composite's members
  std::string digest;
  std::set<std::string> closed_to;
  std::vector<std::string> checks;  // of a domain, as node trees
  std::string default_value;
  bool is_pseudo = false;
  postgres::Oid relation = 0;                                     // of a composite
  std::vector<std::pair<std::string, postgres::Oid>> attributes;  // a composite's, each with its type
};

// Text that is not UTF-8 has each byte beyond ASCII spelled out. Only what uses such a name then fails, and
// such a function counts as unseen code.
[[nodiscard]] std::string as_utf8(std::string_view text);

// The table's columns have only the oids of their declared types until resolve_types() is called.
[[nodiscard]] Table table_entry(postgres::Oid oid, Json object);
[[nodiscard]] FunctionEntry function_entry(postgres::Oid oid, Json object);
[[nodiscard]] RoleEntry role_entry(Json object);
[[nodiscard]] TypeEntry type_entry(Json object);

[[nodiscard]] ColumnType column_type(postgres::Oid oid, const std::map<postgres::Oid, TypeEntry>& types);

// Completes the columns, and adds their types to the table's digest.
void resolve_types(Table& table, const std::map<postgres::Oid, TypeEntry>& types);

}  // namespace fanlight::data
