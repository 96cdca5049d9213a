#include "cli/tools/types.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/catalog_reading.h"
#include "cli/output.h"
#include "data/query/values/type_oids.h"
#include "data/schema/build.h"

namespace fanlight::cli {
namespace {

// Each enum type's labels, as string literals, in the type's own order.
using EnumLabels = std::map<std::string, std::vector<std::string>, std::less<>>;

Result<EnumLabels> read_enum_labels(const config::Config& config) {
  const postgres::BatchResult result = postgres::run_and_wait(
      config.database.unpooled_url(),
      {{"select enumtypid, enumlabel from pg_catalog.pg_enum order by enumsortorder"}});
  if (result.error) return database_failure(result.error->message);
  EnumLabels labels;
  const postgres::Rows& rows = result.rows.back();
  for (int row = 0; row < rows.size(); ++row)
    labels[std::string{rows.text(row, 0)}].push_back(json_string(rows.text(row, 1)));
  return labels;
}

std::string union_of(const std::vector<std::string>& types) {
  return types.empty() ? "never" : fmt::format("{}", fmt::join(types, " | "));
}

// The TypeScript type of a column's values in rows, as docs/queries.md describes them.
std::string typescript_type(const data::ColumnType& type, const EnumLabels& labels) {
  using enum data::ColumnType::Kind;
  switch (type.kind) {
    case boolean:
      return "boolean";
    case integer:
      return type.oid == data::type_oids::integer || type.oid == data::type_oids::smallint
                 ? "number"
                 : "number | string";
    case floating:
      return R"(number | "NaN" | "Infinity" | "-Infinity")";
    case numeric:
      return "number | string";
    case enumeration: {
      const auto found = labels.find(std::to_string(type.oid));
      return found == labels.end() ? "never" : union_of(found->second);
    }
    case json:
    case jsonb:
      return "Json";
    case bytea:
      return R"({ type: "Buffer"; data: number[] })";
    case array: {
      const std::string item = typescript_type(*type.element, labels);
      return item.find('|') == std::string::npos ? item + "[]" : '(' + item + ")[]";
    }
    default:
      return "string";
  }
}

std::string property_name(const std::string& name) {
  const auto fits = [](char byte) { return absl::ascii_isalnum(byte) || byte == '_'; };
  return std::ranges::all_of(name, fits) && !absl::ascii_isdigit(name[0]) ? name : json_string(name);
}

std::string collection_type(const data::Collection& collection, const EnumLabels& labels) {
  std::string fields;
  for (const data::Field& field : collection.fields) {
    fields +=
        fmt::format("      {}: {}{};\n", property_name(field.name),
                    typescript_type(field.column->type, labels), field.column->is_not_null ? "" : " | null");
  }
  std::vector<std::string> key;
  key.reserve(collection.key.size());
  for (const data::Field* field : collection.key) key.push_back(json_string(field->name));
  const std::string key_order =
      key.size() > 1 ? fmt::format("    KeyOrder: [{}];\n", fmt::join(key, ", ")) : "";
  std::string relations;
  for (const data::Relation& relation : collection.relations) {
    relations += fmt::format("      {}: {{ to: Database[{}]; many: {} }};\n", property_name(relation.name),
                             json_string(relation.target->name), relation.is_many);
  }
  return fmt::format("  {}: {{\n    Row: {{\n{}    }};\n    Key: {};\n{}    Relations: {};\n  }};\n",
                     property_name(collection.name), fields, union_of(key), key_order,
                     relations.empty() ? "Record<never, never>" : "{\n" + relations + "    }");
}

// Fails if a collection is closed, since types that silently lacked it would look complete.
Result<void> check_all_open(const data::Closures& closures) {
  std::vector<std::string> faults;
  for (const auto& [subject, reason] : closures) {
    if (subject.second.empty())
      faults.push_back(escape_controls(fmt::format("collection {} is closed: {}", subject.first, reason)));
  }
  if (faults.empty()) return {};
  return fail(fmt::format("{}", fmt::join(faults, "\n")));
}

}  // namespace

Result<void> run_types(const config::Config& config) {
  if (config.database.url.empty()) return fail("database.url is not set, so there are no types to write");
  const auto catalog = read_catalog_and_wait(config.database, data::catalog_request(config));
  if (!catalog) return fail(catalog.error());
  const data::BuiltSchema built = data::build_schema(config, *catalog);
  if (auto open = check_all_open(built.closures); !open) return open;
  const auto labels = read_enum_labels(config);
  if (!labels) return fail(labels.error());

  std::string members;
  for (const auto& [name, collection] : built.schema->collections)
    members += collection_type(collection, *labels);
  const bool has_json = members.find(": Json") != std::string::npos;
  return print_line(
      fmt::format("// Written by `fanlight types`. Run it again after a migration.\n{}\n"
                  "export interface Database {{\n{}}}",
                  has_json ? "import type { Json } from \"fanlight\";\n" : "", members));
}

}  // namespace fanlight::cli
