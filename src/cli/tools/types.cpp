#include "cli/tools/types.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/json/json.h"
#include "base/saved_text.h"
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

// What a table or view demands of a write.
struct WriteFacts {
  std::set<std::string> required_columns;
  std::vector<std::string> refused;  // kinds of write, as string literals
};
using WriteFactsByTable = std::map<postgres::Oid, WriteFacts>;

// A column is required if it is NOT NULL and nothing fills it in. A BEFORE INSERT trigger is taken to fill in
// the columns that it names.
constexpr auto write_facts_sql = R"sql(
select c.oid, pg_relation_is_updatable(c.oid, true), attname
from unnest($1::oid[]) as c (oid) left join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
  and attnotnull and not atthasdef and attidentity = ''
  and not exists (select from pg_type where oid = atttypid and typdefaultbin is not null)
  and not exists (select from pg_trigger join pg_proc p on p.oid = tgfoid where tgrelid = c.oid and tgtype & 7 = 7
                  and lower(attname) = any (regexp_split_to_array(lower(prosrc || ' ' || encode(tgargs, 'escape')), '\\000|\W')))
)sql";

Result<WriteFactsByTable> read_write_facts(const config::Config& config, const data::Catalog& catalog) {
  std::set<postgres::Oid> tables;
  for (const auto& [name, oid] : catalog.named_tables) tables.insert(oid);
  const postgres::BatchResult result = postgres::run_and_wait(
      config.database.unpooled_url(), {{"select pg_catalog.set_config('search_path', 'pg_catalog', true)"},
                                       {write_facts_sql, {postgres::oid_array(tables)}}});
  if (result.error) return database_failure(result.error->message);
  constexpr std::array<std::pair<unsigned, std::string_view>, 3> event_bits{
      {{8, "create"}, {4, "update"}, {16, "delete"}}};
  WriteFactsByTable facts;
  const postgres::Rows& rows = result.rows.back();
  for (int row = 0; row < rows.size(); ++row) {
    WriteFacts& table = facts[parse_number<postgres::Oid>(rows.text(row, 0)).value_or(0)];
    table.required_columns.emplace(rows.text(row, 2));
    table.refused.clear();
    for (const auto& [bit, name] : event_bits) {
      if ((parse_number<unsigned>(rows.text(row, 1)).value_or(0) & bit) == 0)
        table.refused.push_back(json_string(name));
    }
  }
  return facts;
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

std::string value_type(const data::Column& column, const EnumLabels& labels) {
  return typescript_type(column.type, labels) + (column.is_not_null ? "" : " | null");
}

std::string collection_type(const data::Collection& collection, const EnumLabels& labels,
                            const WriteFacts& facts) {
  const data::Table::Kind kind = collection.source->table.kind;
  const bool is_view = kind == data::Table::Kind::view || kind == data::Table::Kind::materialized_view;
  std::string fields;
  std::vector<std::string> required;
  for (const data::Field& field : collection.fields) {
    // PostgreSQL calls every column of a view nullable, but a row without its key has no id.
    const bool is_view_key = is_view && std::ranges::count(collection.key, &field) > 0;
    fields += fmt::format(
        "      {}: {};\n", property_name(field.name),
        is_view_key ? typescript_type(field.column->type, labels) : value_type(*field.column, labels));
    if (facts.required_columns.contains(field.column->name)) required.push_back(json_string(field.name));
  }
  std::vector<std::string> key;
  key.reserve(collection.key.size());
  for (const data::Field* field : collection.key) key.push_back(json_string(field->name));
  std::string extras = key.size() > 1 ? fmt::format("    KeyOrder: [{}];\n", fmt::join(key, ", ")) : "";
  if (!required.empty()) extras += fmt::format("    Required: {};\n", union_of(required));
  if (!facts.refused.empty()) extras += fmt::format("    Refuses: {};\n", union_of(facts.refused));
  std::string relations;
  for (const data::Relation& relation : collection.relations) {
    relations += fmt::format("      {}: {{ to: Database[{}]; many: {} }};\n", property_name(relation.name),
                             json_string(relation.target->name), relation.is_many);
  }
  return fmt::format("  {}: {{\n    Row: {{\n{}    }};\n    Key: {};\n{}    Relations: {};\n  }};\n",
                     property_name(collection.name), fields, union_of(key), extras,
                     relations.empty() ? "Record<never, never>" : "{\n" + relations + "    }");
}

std::string object_type(const std::vector<std::string>& members) {
  return members.empty() ? "Record<string, never>" : fmt::format("{{ {} }}", fmt::join(members, "; "));
}

std::string result_type(const data::Callable& callable, const data::Schema& schema,
                        const EnumLabels& labels) {
  using enum data::Signature::Result;
  const data::Signature& signature = callable.signature;
  if (signature.result == nothing) return "null";
  std::vector<std::string> members;
  for (const data::Field& field : callable.result_fields(schema, ""))
    members.push_back(fmt::format("{}: {}", property_name(field.name), value_type(*field.column, labels)));
  if (signature.result == row) return object_type(members) + (signature.returns_set ? "[]" : " | null");
  const std::string one = value_type(signature.columns.front(), labels);
  return signature.returns_set ? '(' + one + ")[]" : one;
}

std::string function_type(const data::Callable& callable, const data::Schema& schema,
                          const EnumLabels& labels) {
  std::vector<std::string> arguments;
  arguments.reserve(callable.signature.arguments.size());
  for (const data::Signature::Argument& each : callable.signature.arguments) {
    arguments.push_back(fmt::format("{}{}: {}", property_name(each.column.name), each.has_default ? "?" : "",
                                    value_type(each.column, labels)));
  }
  return fmt::format("    {}: {{\n      Args: {};\n      Returns: {};\n    }};\n",
                     property_name(callable.config.name), object_type(arguments),
                     result_type(callable, schema, labels));
}

// Fails if something is closed, since types that silently lacked it would look complete.
Result<void> check_all_open(const data::BuiltSchema& built) {
  std::vector<std::string> faults;
  const auto add = [&faults](std::string_view kind, const data::Closures& closures) {
    for (const auto& [subject, reason] : closures) {
      if (subject.second.empty())
        faults.push_back(escape_controls(fmt::format("{} {} is closed: {}", kind, subject.first, reason)));
    }
  };
  add("collection", built.closures);
  add("function", built.function_closures);
  if (faults.empty()) return {};
  return fail(fmt::format("{}", fmt::join(faults, "\n")));
}

Result<std::string> write_types(const config::Config& config) {
  if (config.database.url.empty()) return fail("database.url is not set, so there are no types to write");
  const auto catalog = read_catalog_and_wait(config.database, data::catalog_request(config));
  if (!catalog) return fail(catalog.error());
  const data::BuiltSchema built = data::build_schema(config, *catalog);
  if (auto open = check_all_open(built); !open) return fail(open.error());
  const auto labels = read_enum_labels(config);
  if (!labels) return fail(labels.error());
  auto facts = read_write_facts(config, *catalog);
  if (!facts) return fail(facts.error());

  std::string members;
  for (const auto& [name, collection] : built.schema->collections)
    members += collection_type(collection, *labels, (*facts)[collection.source->table.oid]);
  std::string functions;
  for (const auto& [name, callable] : built.schema->functions)
    functions += function_type(callable, *built.schema, *labels);
  if (!functions.empty()) members += "  _rpc: {\n" + functions + "  };\n";
  const bool has_json =
      members.find(": Json") != std::string::npos || members.find("(Json") != std::string::npos;
  return fmt::format(
      "// Written by `fanlight types`. Run it again after a migration.\n{}\n"
      "export interface Database {{\n{}}}",
      has_json ? "import type { Json } from \"fanlight\";\n" : "", members);
}

// Line endings and a byte-order mark do not count, since a checkout or a shell may change them.
Result<void> compare_types(const std::string& types, const std::string& path) {
  const std::string shown = escape_controls(path);
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return fail(shown + " is a folder");
  std::ifstream file{path};
  if (!file) return fail(fmt::format("cannot read {}: {}", shown, errno_text()));
  std::string saved{std::istreambuf_iterator<char>{file}, {}};
  std::erase(saved, '\r');
  const std::string_view old = trim(without_byte_order_mark(saved));
  if (old == types) return {};
  const auto line = 1 + std::count(old.begin(), std::ranges::mismatch(old, types).in1, '\n');
  return fail(fmt::format("{0} is stale from line {1}; run `fanlight types > {0}`", shown, line));
}

}  // namespace

Result<void> run_types(const config::Config& config, const std::optional<std::string>& file_to_check) {
  return write_types(config).and_then([&](const std::string& types) {
    return file_to_check ? compare_types(types, *file_to_check) : print_line(types);
  });
}

}  // namespace fanlight::cli
