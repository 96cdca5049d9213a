#pragma once

#include <algorithm>

#include "data/query/values/type_oids.h"
#include "data/schema/relations.h"

namespace fanlight::data {
namespace sample {

using TypeKind = ColumnType::Kind;

inline Column column_of(const char* name, TypeKind kind, postgres::Oid type = 1) {
  const bool is_plain = kind == TypeKind::text || kind == TypeKind::integer || kind == TypeKind::boolean;
  const char* sql_name = kind == TypeKind::text      ? "pg_catalog.text"
                         : kind == TypeKind::integer ? "pg_catalog.int4"
                                                     : "public.type";
  return {.name = name, .type = {kind, type, sql_name}, .has_plain_equality = is_plain};
}

inline Column key_of(const char* name, TypeKind kind) {
  Column column = column_of(name, kind, kind == TypeKind::text ? type_oids::text : type_oids::integer);
  column.is_not_null = true;
  return column;
}

inline Column list_of(const char* name, const Column& element) {
  Column column = column_of(name, TypeKind::array);
  column.type.element = std::make_shared<ColumnType>(element.type);
  return column;
}

inline Table table_of(postgres::Oid oid, const std::string& name, std::vector<Column> columns,
                      std::vector<std::string> key, std::vector<ForeignKey> foreign_keys = {}) {
  return {.oid = oid,
          .name = {"public", name},
          .sql_name = "public." + name,
          .columns = std::move(columns),
          .primary_key = key,
          .unique_keys = {{key.begin(), key.end()}},
          .foreign_keys = std::move(foreign_keys)};
}

inline std::vector<Table> sample_tables() {
  using enum TypeKind;
  const Column id = key_of("id", integer);
  const Column team = key_of("team", text);
  return {table_of(1, "notes",
                   {id, team, key_of("user_id", integer), column_of("title", text, type_oids::varchar),
                    column_of("done", boolean), column_of("score", floating, type_oids::real),
                    column_of("price", numeric), column_of("mood", enumeration), column_of("uuid", uuid),
                    column_of("day", date), column_of("local", timestamp), column_of("at", timestamptz),
                    column_of("raw", TypeKind::json), column_of("meta", jsonb, type_oids::jsonb),
                    column_of("bytes", bytea), column_of("place", other), list_of("words", team),
                    list_of("numbers", id), column_of("secret", text)},
                   {"id"}, {{{"team", "user_id"}, 2, {"team", "id"}}}),
          table_of(2, "users", {team, id, column_of("name", text)}, {"team", "id"}),
          table_of(3, "tags", {id, column_of("name", text)}, {"id"}),
          table_of(4, "events", {column_of("name", text), column_of("at", timestamptz)}, {}),
          table_of(5, "note_tags", {key_of("note_id", integer), key_of("tag_id", integer)},
                   {"note_id", "tag_id"}, {{{"note_id"}, 1, {"id"}}, {{"tag_id"}, 3, {"id"}}})};
}

inline SchemaPtr make_schema() {
  auto schema = std::make_shared<Schema>();
  for (Table& table : sample_tables())
    schema->sources.push_back({.table = std::move(table),
                               .write_rules_guard = "write_rules_are_current",
                               .has_independent_rows = true,
                               .login_sees_all = true});
  const Source& junction = schema->sources.back();
  std::vector<config::CollectionConfig> configs;
  for (const Source& source : schema->sources) {
    if (&source == &junction) continue;
    const std::string& name = source.table.name.name;
    configs.push_back({name});
    Collection& collection = schema->collections[name] = {name, &source};
    for (const Column& column : source.table.columns) {
      if (column.name != "secret") collection.fields.push_back({column.name, &column});
    }
    for (const std::string& part : source.table.primary_key)
      collection.key.push_back(&*std::ranges::find(collection.fields, part, &Field::name));
  }
  link_collections(*schema, configs, {&junction});
  return schema;
}

}  // namespace sample

// `notes` has a column of every kind, and one named `secret` that is hidden. It leads to `users`, whose key
// has two columns, and through a junction to `tags`. `events` has no key. No name has a capital letter.
[[nodiscard]] inline const SchemaPtr& sample_schema() {
  static const SchemaPtr schema = sample::make_schema();
  return schema;
}

}  // namespace fanlight::data
