#include "data/schema/fields.h"

#include <algorithm>

#include <fmt/core.h>

#include "data/schema/access.h"
#include "data/schema/relations.h"

namespace fanlight::data {
namespace {

bool is_listed(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// The names under which the column has been hidden.
std::set<std::string> former_hidings(const Table& table, const Column& column, const Catalog& catalog) {
  std::set<std::string> names;
  if (!catalog.hidden_columns) return names;
  for (const postgres::HiddenColumn& before : *catalog.hidden_columns) {
    if ((before.table == table.oid && before.number == column.number) ||
        (before.table_name == table.sql_name && before.name == column.name))
      names.insert(before.hidden_as);
  }
  return names;
}

// The columns that `hidden` names now, and those that it named before they were renamed. If `hidden` is
// itself edited to follow a rename from `pw` to `pw2`, it still covers the other columns that were once `pw`.
std::set<postgres::HiddenColumn> hidden_columns_of(const Table& table, const config::CollectionConfig& config,
                                                   const Catalog& catalog) {
  if (config.hidden.empty()) return {};
  std::set<std::string> names{config.hidden.begin(), config.hidden.end()};
  for (const Column& column : table.columns) {
    if (is_listed(config.hidden, column.name)) names.merge(former_hidings(table, column, catalog));
  }
  std::set<postgres::HiddenColumn> hidden;
  for (const Column& column : table.columns) {
    std::set<std::string> hidings = former_hidings(table, column, catalog);
    hidings.insert(column.name);
    for (const std::string& name : hidings) {
      if (names.contains(name)) hidden.insert({name, table.oid, column.number, table.sql_name, column.name});
    }
  }
  return hidden;
}

// Before any grant is made, all allowed columns are kept, so that the advice and the types can name them.
std::vector<const Column*> served_columns(const Table& table, const config::CollectionConfig& config,
                                          const std::set<postgres::HiddenColumn>& hidden,
                                          const std::set<std::string>& granted) {
  std::vector<const Column*> columns;
  for (const Column& column : table.columns) {
    if (std::ranges::count(hidden, column.number, &postgres::HiddenColumn::number) == 0 &&
        (config.columns.empty() || is_listed(config.columns, column.name)))
      columns.push_back(&column);
  }
  const auto is_granted = [&granted](const Column* column) { return granted.contains(column->name); };
  if (std::ranges::none_of(columns, is_granted)) return columns;
  const std::vector<std::string>& key = config.key.empty() ? table.primary_key : config.key;
  std::erase_if(columns,
                [&](const Column* column) { return !is_granted(column) && !is_listed(key, column->name); });
  return columns;
}

void find_key(Collection& collection, const config::CollectionConfig& config, FieldLayout& layout) {
  const Table& table = collection.source->table;
  for (const std::string& name : config.key.empty() ? table.primary_key : config.key) {
    const auto field = std::ranges::find_if(collection.fields,
                                            [&name](const Field& each) { return each.column->name == name; });
    if (field != collection.fields.end()) {
      collection.key.push_back(&*field);
    } else if (std::ranges::count(layout.hidden, name, &postgres::HiddenColumn::name) > 0) {
      layout.misfits.push_back(fmt::format("its key column {} is hidden: show it, or set another key",
                                           postgres::quote_identifier(name)));
    } else if (table.has_column(name)) {
      layout.misfits.push_back(fmt::format("its key column {} is not in columns: add it, or set another key",
                                           postgres::quote_identifier(name)));
    } else {
      layout.misfits.push_back(fmt::format("key names {}, which is not a column of {}",
                                           postgres::quote_identifier(name), table.sql_name));
    }
  }
  if (table.kind == Table::Kind::view && config.key.empty()) {
    layout.misfits.push_back(
        fmt::format("{} is a view, so key must name the columns that tell its rows apart", table.sql_name));
  }
}

}  // namespace

FieldLayout lay_out_fields(Collection& collection, const config::CollectionConfig& config,
                           const Catalog& catalog, const std::set<std::string>& roles) {
  const Table& table = collection.source->table;
  FieldLayout layout{.hidden = hidden_columns_of(table, config, catalog)};
  // A name in `hidden` that matches no column may be misspelt, or the column was renamed before we first saw
  // it. Either way the column that was meant would be served, so the collection is closed.
  for (const std::string& name : config.hidden) {
    if (config.columns.empty() && !table.has_column(name))
      layout.misfits.push_back(fmt::format("hidden names {}, which is not a column of {}",
                                           postgres::quote_identifier(name), table.sql_name));
  }
  for (const std::string& name : config.columns) {
    if (!table.has_column(name))
      layout.warnings.push_back(fmt::format("columns names {}, which {} does not have",
                                            postgres::quote_identifier(name), table.sql_name));
  }
  for (const postgres::HiddenColumn& column : layout.hidden) {
    if (!is_listed(config.hidden, column.name))
      layout.warnings.push_back(fmt::format("{} stays hidden because it was once {}; add it to hidden",
                                            postgres::quote_identifier(column.name),
                                            postgres::quote_identifier(column.hidden_as)));
  }

  std::set<std::string> granted;
  for (const std::string& role : roles) {
    const std::set<std::string>& columns = grants_of(catalog, table, role).columns;
    granted.insert(columns.begin(), columns.end());
  }
  for (const Column* column : served_columns(table, config, layout.hidden, granted)) {
    std::string name = apply_naming(config.naming, column->name);
    if (const auto twin = std::ranges::find(collection.fields, name, &Field::name);
        twin != collection.fields.end()) {
      layout.misfits.push_back(fmt::format(
          "the columns {} and {} would both be the field {}: hide or rename one",
          postgres::quote_identifier(twin->column->name), postgres::quote_identifier(column->name), name));
    }
    collection.fields.push_back({std::move(name), column});
  }
  if (collection.fields.empty() && !config.columns.empty())
    layout.misfits.push_back(fmt::format("columns names nothing that {} can serve", table.sql_name));
  find_key(collection, config, layout);
  return layout;
}

std::optional<Collections> narrow_to_grants(const Collections& all, const Catalog& catalog,
                                            const std::string& role) {
  // A collection that is closed to the role stays whole, so that a query on it is refused as closed.
  std::set<const Column*> withheld;
  for (const auto& [name, collection] : all) {
    if (collection.source->closed_to_roles.contains(role) || !collection.source->closed_because.empty())
      continue;
    const Grants& grants = grants_of(catalog, collection.source->table, role);
    for (const Field& field : collection.fields) {
      if (!grants.columns.contains(field.column->name)) withheld.insert(field.column);
    }
  }
  if (withheld.empty()) return std::nullopt;

  const auto needs_withheld = [&withheld](const Relation::Join::value_type& pair) {
    return withheld.contains(pair.first) || withheld.contains(pair.second);
  };
  Collections narrowed = all;
  for (auto& [name, collection] : narrowed) {
    std::erase_if(collection.fields, [&](const Field& field) { return withheld.contains(field.column); });
    for (const Field*& part : collection.key)
      part = &*std::ranges::find(collection.fields, part->column, &Field::column);
    std::erase_if(collection.relations, [&](const Relation& relation) {
      return std::ranges::any_of(relation.join, needs_withheld) ||
             std::ranges::any_of(relation.onward_join, needs_withheld);
    });
    for (Relation& relation : collection.relations) relation.target = &narrowed.at(relation.target->name);
  }
  return narrowed;
}

}  // namespace fanlight::data
