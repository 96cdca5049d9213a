#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "data/analysis/catalog_scan.h"
#include "data/catalog/catalog.h"

// Turns the JSON that the catalog's statements return into objects, each with what it leads on to.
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
  std::set<postgres::Oid> parts;  // those two, and a composite's
  std::string digest;
  std::set<std::string> closed_to;
};

// Its columns have only the oids of their declared types until resolve_types().
[[nodiscard]] Table table_entry(postgres::Oid oid, Json object);
[[nodiscard]] FunctionEntry function_entry(postgres::Oid oid, Json object);
[[nodiscard]] RoleEntry role_entry(Json object);
[[nodiscard]] TypeEntry type_entry(Json object);

// Completes the columns, and adds their types to the table's digest.
void resolve_types(Table& table, const std::map<postgres::Oid, TypeEntry>& types);

}  // namespace fanlight::data
