#include "data/schema/relations.h"

#include <algorithm>

#include <absl/strings/ascii.h>

namespace fanlight::data {
namespace {

// A table as one collection shows it, or a junction that is no collection.
struct LinkEnd {
  const Source* source = nullptr;
  const Collection* collection = nullptr;

  // Returns null if the column is missing or hidden.
  [[nodiscard]] const Column* column(const std::string& name) const {
    const auto found = std::ranges::find(source->table.columns, name, &Column::name);
    if (found == source->table.columns.end()) return nullptr;
    const bool is_shown =
        collection == nullptr || std::ranges::count(collection->fields, &*found, &Field::column) > 0;
    return is_shown ? &*found : nullptr;
  }
};

struct RelationDraft {
  // In the order in which they get to choose a name.
  enum class Kind : char { forward, reverse, across };

  Kind kind = Kind::forward;
  std::vector<std::string> names;  // the best first
  Relation relation;
};

// The foreign key's column pairs. Empty unless the key leads from `from` to `to` and both show its columns.
Relation::Join join_along(const ForeignKey& key, const LinkEnd& from, const LinkEnd& to) {
  if (key.target != to.source->table.oid) return {};
  Relation::Join join;
  for (size_t index = 0; index < key.columns.size(); ++index) {
    join.emplace_back(from.column(key.columns[index]), to.column(key.target_columns[index]));
    if (join.back().first == nullptr || join.back().second == nullptr) return {};
  }
  return join;
}

Relation::Join join_against(const ForeignKey& key, const LinkEnd& from, const LinkEnd& to) {
  Relation::Join join = join_along(key, from, to);
  for (auto& [first, second] : join) std::swap(first, second);
  return join;
}

bool has_id_suffix(const std::string& column) { return column.size() > 3 && column.ends_with("_id"); }

// The key's columns, each without `_id`.
std::string stem_of(const ForeignKey& key) {
  std::string stem;
  for (const std::string& column : key.columns) {
    stem +=
        (stem.empty() ? "" : "_") + (has_id_suffix(column) ? column.substr(0, column.size() - 3) : column);
  }
  return stem;
}

bool form_junction(const Table& table, const ForeignKey& near, const ForeignKey& far) {
  std::set<std::string> both{near.columns.begin(), near.columns.end()};
  both.insert(far.columns.begin(), far.columns.end());
  return both.size() > std::max(near.columns.size(), far.columns.size()) &&
         std::ranges::count(table.unique_keys, both) > 0;
}

class RelationDrafts {
 public:
  explicit RelationDrafts(const LinkEnd& self) : self_{self} {}

  void add_direct(const LinkEnd& other) {
    const std::string& name = other.collection->name;
    for (const ForeignKey& key : self_.source->table.foreign_keys) {
      RelationDraft draft{RelationDraft::Kind::forward,
                          {stem_of(key) + '_' + name},
                          {.target = other.collection, .join = join_along(key, self_, other)}};
      if (key.columns.size() == 1 && has_id_suffix(key.columns[0])) {
        draft.names.insert(draft.names.begin(), stem_of(key));
      } else {
        prefer_target_name(draft);
      }
      add(std::move(draft));
    }
    for (const ForeignKey& key : other.source->table.foreign_keys) {
      RelationDraft draft{
          RelationDraft::Kind::reverse,
          {name + "_by_" + stem_of(key)},
          {.target = other.collection, .is_many = !key.is_unique, .join = join_against(key, other, self_)}};
      prefer_target_name(draft);
      add(std::move(draft));
    }
  }

  void add_across(const LinkEnd& junction, const LinkEnd& other) {
    const Table& table = junction.source->table;
    for (const ForeignKey& near : table.foreign_keys) {
      if (near.target != self_.source->table.oid) continue;
      for (const ForeignKey& far : table.foreign_keys) {
        Relation::Join onward = join_along(far, junction, other);
        if (onward.empty() || !form_junction(table, near, far)) continue;
        const std::string via =
            other.collection->name + "_via_" +
            (junction.collection != nullptr ? junction.collection->name : table.name.name);
        RelationDraft draft{RelationDraft::Kind::across,
                            {via, via + '_' + stem_of(far)},
                            {"", other.collection, true, join_against(near, junction, self_), junction.source,
                             std::move(onward)}};
        prefer_target_name(draft);
        add(std::move(draft));
      }
    }
  }

  // Names the relations, and returns those that can be served. The others take part in the naming too, so
  // that no relation is renamed when a collection closes.
  std::vector<Relation> named(config::CollectionConfig::Naming naming) {
    std::set<std::string> taken;
    for (const Field& field : self_.collection->fields) taken.insert(field.name);
    for (const auto kind :
         {RelationDraft::Kind::forward, RelationDraft::Kind::reverse, RelationDraft::Kind::across}) {
      for (size_t choice = 0; name_by_choice(kind, choice, naming, taken);) ++choice;
    }
    std::vector<Relation> relations;
    for (RelationDraft& draft : drafts_) {
      const Relation& relation = draft.relation;
      const bool is_served = relation.target->source->closed_because.empty() &&
                             (relation.junction == nullptr || relation.junction->closed_because.empty());
      if (is_served && !relation.name.empty()) relations.push_back(std::move(draft.relation));
    }
    return relations;
  }

 private:
  // Makes the target's name the first choice, except for a relation from a table to itself, where that name
  // would not tell the direction.
  void prefer_target_name(RelationDraft& draft) const {
    const Collection& target = *draft.relation.target;
    if (target.source->table.oid != self_.source->table.oid)
      draft.names.insert(draft.names.begin(), target.name);
  }

  void add(RelationDraft draft) {
    const auto is_same = [&draft](const RelationDraft& each) {
      return each.kind == draft.kind && each.relation.target == draft.relation.target &&
             each.relation.join == draft.relation.join &&
             each.relation.onward_join == draft.relation.onward_join;
    };
    if (!draft.relation.join.empty() && std::ranges::none_of(drafts_, is_same))
      drafts_.push_back(std::move(draft));
  }

  // Gives each unnamed relation of this kind its name number `choice`, if that is free. If several relations
  // want the same name, none gets it, and each goes on to its next choice. Returns false if no relation had
  // such a choice left.
  bool name_by_choice(RelationDraft::Kind kind, size_t choice, config::CollectionConfig::Naming naming,
                      std::set<std::string>& taken) {
    std::map<std::string, std::vector<Relation*>> claims;
    for (RelationDraft& draft : drafts_) {
      if (draft.kind != kind || !draft.relation.name.empty() || choice >= draft.names.size()) continue;
      claims[apply_naming(naming, draft.names[choice])].push_back(&draft.relation);
    }
    for (const auto& [name, claimants] : claims) {
      if (taken.insert(name).second && claimants.size() == 1) claimants[0]->name = name;
    }
    return !claims.empty();
  }

  LinkEnd self_;
  std::vector<RelationDraft> drafts_;
};

}  // namespace

std::string apply_naming(config::CollectionConfig::Naming naming, std::string_view name) {
  if (naming == config::CollectionConfig::Naming::as_is) return std::string{name};
  std::string camel;
  for (size_t index = 0; index < name.size(); ++index) {
    const bool joins_words = name[index] == '_' && index > 0 && name[index - 1] != '_' &&
                             index + 1 < name.size() && absl::ascii_isalnum(name[index + 1]);
    camel += joins_words ? absl::ascii_toupper(name[++index]) : name[index];
  }
  return camel;
}

void link_collections(Schema& schema, const std::vector<config::CollectionConfig>& configs,
                      const std::vector<const Source*>& junctions) {
  std::vector<LinkEnd> collections;
  collections.reserve(schema.collections.size());
  for (const auto& [name, collection] : schema.collections)
    collections.push_back({collection.source, &collection});
  std::vector<LinkEnd> bridges = collections;
  for (const Source* junction : junctions) bridges.push_back({junction});

  for (const config::CollectionConfig& config : configs) {
    Collection& collection = schema.collections.at(config.name);
    if (!collection.source->closed_because.empty()) continue;
    RelationDrafts drafts{{collection.source, &collection}};
    for (const LinkEnd& other : collections) drafts.add_direct(other);
    for (const LinkEnd& bridge : bridges) {
      if (std::ranges::count(bridge.source->table.foreign_keys, collection.source->table.oid,
                             &ForeignKey::target) == 0)
        continue;
      for (const LinkEnd& other : collections) drafts.add_across(bridge, other);
    }
    collection.relations = drafts.named(config.naming);
  }
}

}  // namespace fanlight::data
