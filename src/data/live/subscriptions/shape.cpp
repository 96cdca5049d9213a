#include "data/live/subscriptions/shape.h"

#include <algorithm>
#include <set>

#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "data/query/sql/sql.h"
#include "data/read/read_transaction.h"

namespace fanlight::data {
namespace {

constexpr size_t max_rows_before_page = 256;
constexpr size_t spare_rows = 12;

constexpr std::string_view shortcuts_are_off = "live.shortcuts is false";

std::string_view obstacle_to_keys(const Query& query) {
  const Source& own = *query.collection->source;
  const Table& table = own.table;
  if (table.kind != Table::Kind::ordinary && table.kind != Table::Kind::partitioned)
    return "it is not a table";
  if (table.has_children) return "other tables inherit from it, and may repeat a key";
  const auto column_name = [](const Field* field) { return field->column->name; };
  if (table.primary_key.empty() ||
      !std::ranges::equal(query.collection->key, table.primary_key, {}, column_name)) {
    return "its key is not the table's primary key";
  }
  if (!std::ranges::all_of(query.collection->key,
                           [](const Field* field) { return field->column->has_plain_equality; })) {
    return "its key is not made of integers, uuids, enums or plain text";
  }
  const auto reads_it = [&table](const Source* other) { return tables_behind(*other).contains(table.oid); };
  if (own.reach.tables.contains(table.oid) || std::ranges::any_of(query.other_sources, reads_it)) {
    return "a policy, a relation or an include reads other rows of the same table";
  }
  return {};
}

std::string_view obstacle_to_patches(const Query& query) {
  if (query.is_distinct) return "the query is distinct";
  if (!query.aggregates.empty()) return "the query is an aggregate";
  if (query.looks_ahead()) return "the query starts after a cursor";
  if (query.wants_rows && query.offset > max_rows_before_page) return "its offset is above 256";
  return {};
}

std::string range_family_of(const Query& query) {
  const postgres::Statement statement = ranges_statement(query, {}, {});
  return sha256(json_array(query.role, statement.sql, statement.parameters));
}

}  // namespace

Shape::Shape(std::shared_ptr<const QueryRequest> asked, const std::string& role, const SchemaPtr& schema,
             const config::LiveConfig& config)
    : request{std::move(asked)}, query{parse_query(schema, *request, role)}, has_shortcuts{config.shortcuts} {
  if (!query) {
    version = query.error().message;
    return;
  }
  const Query& parsed = **query;
  std::set<postgres::Oid> all;
  bool reads_clock = false;
  for (const Source* source : sources_of(parsed)) {
    version += source->version + '\n';
    is_opaque |= source->reach.is_opaque;
    reads_clock |= source->reach.reads_clock;
    reads_token_claims |= source->reach.reads_any_claim ||
                          std::ranges::any_of(source->reach.claims, identity::is_new_in_every_token);
    all.merge(tables_behind(*source));
  }
  version = sha256(version);
  tables.assign(all.begin(), all.end());

  why_not_patched = why_not_keyed = has_shortcuts ? obstacle_to_keys(parsed) : shortcuts_are_off;
  if (!why_not_keyed.empty()) return;
  keyed_table = parsed.collection->source->table.oid;
  if (parsed.range && parsed.has_keyed_rows() && !is_opaque) range_family = range_family_of(parsed);
  why_not_patched = is_opaque     ? "it depends on code that we cannot look into"
                    : reads_clock ? "it depends on the clock"
                                  : obstacle_to_patches(parsed);
  if (!why_not_patched.empty()) return;

  if (parsed.wants_rows)
    window_size = parsed.offset + parsed.limit + (parsed.kind == Query::Kind::list ? spare_rows : 0);
}

QueryRoutes Shape::find_routes() const {
  return query ? find_query_routes(**query, keyed_table != 0, has_shortcuts) : QueryRoutes{};
}

std::string_view Shape::why_not_shared(const std::string& role) const {
  if (!has_shortcuts) return shortcuts_are_off;
  const auto treats_all_alike = [&role](const Source* source) {
    const auto facts = source->facts_by_role.find(role);
    return facts != source->facts_by_role.end() && !facts->second.alike_guard.empty();
  };
  if (query && std::ranges::all_of(sources_of(**query), treats_all_alike)) return {};
  return "it reads a view, or a policy uses more than the row's columns, constants and immutable built-in "
         "functions";
}

}  // namespace fanlight::data
