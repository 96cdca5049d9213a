#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "data/analysis/catalog_scan.h"
#include "data/catalog/catalog.h"

// Turns the JSON that the catalog's statements return into objects, each with its references to other
// objects.
namespace fanlight::data {

struct FunctionEntry {
  Function function;
  bool takes_row = false;
  std::string owner_name;
  std::optional<std::vector<std::string>> search_path;
  std::string body;  // in lower case; empty unless it is text that was scanned
  Mentions mentions;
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
  std::set<postgres::Oid> parts;  // the base, the element, and a composite's member types
  std::string digest;
  std::set<std::string> closed_to;
};

// The table's columns have only the oids of their declared types until resolve_types() is called.
[[nodiscard]] Table table_entry(postgres::Oid oid, Json object);
[[nodiscard]] FunctionEntry function_entry(postgres::Oid oid, Json object);
[[nodiscard]] RoleEntry role_entry(Json object);
[[nodiscard]] TypeEntry type_entry(Json object);

// Completes the columns, and adds their types to the table's digest.
void resolve_types(Table& table, const std::map<postgres::Oid, TypeEntry>& types);

}  // namespace fanlight::data
