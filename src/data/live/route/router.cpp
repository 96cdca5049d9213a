#include "data/live/route/router.h"

#include "base/text.h"

namespace fanlight::data {
namespace {

constexpr size_t max_keys_to_walk = 4096;

// One array for each part of the keys.
std::vector<postgres::Parameter> key_arrays(const std::vector<std::string>& keys) {
  std::vector<std::vector<postgres::Parameter>> parts;
  for (const std::string& key : keys) {
    const auto values = split(key, '\0');
    parts.resize(std::max(parts.size(), values.size()));
    for (size_t part = 0; part < values.size(); ++part) parts[part].emplace_back(values[part]);
  }
  std::vector<postgres::Parameter> arrays;
  arrays.reserve(parts.size());
  for (const auto& part : parts) arrays.emplace_back(postgres::array_parameter(part));
  return arrays;
}

}  // namespace

Router::Router(postgres::Oid table, const TableDelta& delta, const CurrentSnapshot& before,
               const CurrentSnapshot& after)
    : table_{table},
      delta_{delta},
      snapshots_{before.snapshot, after.snapshot},
      is_whole_{delta.is_whole || delta.keys.size() > max_keys_to_walk} {}

void Router::add_looks(std::vector<Probe>& looks, const SiteIndex& index, const SiteRoutes& site) {
  if (is_whole_ || site.digest_sql.empty()) return;
  const QueryPtr& query = *(*index.all().begin())->shape->query;
  ask(looks, query, site.digest_sql, true);
  for (const Route& route : site.routes) {
    for (const Walk& walk : route) ask(looks, query, walk.sql, false);
  }
}

void Router::ask(std::vector<Probe>& looks, const QueryPtr& query, const std::string& sql,
                 bool only_updates) {
  const auto [entry, is_new] = answers_.try_emplace(sql);
  for (size_t moment = 0; is_new && moment < 2; ++moment) {
    Values& values = entry->second.at(moment);
    std::vector<std::string> keys;
    for (const auto& [key, exists] : delta_.keys) {
      if (only_updates ? exists.before && exists.after : moment == 0 ? exists.before : exists.after)
        keys.push_back(key);
    }
    if (keys.empty()) values.emplace();
    if (keys.empty() || snapshots_.at(moment).empty()) continue;
    const auto take = [&values](const postgres::Rows& rows) {
      if (rows.size() > max_walk_rows) return;
      values.emplace();
      const int last = rows.columns() - 1;
      for (int row = 0; row < rows.size(); ++row) {
        std::string key{rows.text(row, 0)};
        for (int part = 1; part < last; ++part) key.append(1, '\0').append(rows.text(row, part));
        if (const auto value = rows.value(row, last)) (*values)[key].emplace_back(*value);
      }
    };
    looks.push_back(
        {nullptr, query, snapshots_.at(moment),
         std::make_shared<const postgres::Statement>(postgres::Statement{sql, key_arrays(keys), true}),
         take});
  }
}

const Router::Answer* Router::answer_to(const std::string& sql) const {
  const auto found = answers_.find(sql);
  return found != answers_.end() && found->second[0] && found->second[1] ? &found->second : nullptr;
}

// An update that changed none of the site's columns is nothing to it.
std::vector<std::string> Router::changed_keys(const SiteRoutes& site) const {
  const Answer* digests = answer_to(site.digest_sql);
  std::vector<std::string> keys;
  for (const auto& [key, exists] : delta_.keys) {
    const bool is_compared =
        digests != nullptr && (*digests)[0]->contains(key) && (*digests)[1]->contains(key);
    if (!is_compared || (*digests)[0]->at(key) != (*digests)[1]->at(key)) keys.push_back(key);
  }
  return keys;
}

std::optional<QuerySet> Router::follow(const SiteIndex& index, const Route& route,
                                       const std::vector<std::string>& keys) const {
  QuerySet reached;
  for (const Walk& walk : route) {
    const Answer* answer = answer_to(walk.sql);
    if (answer == nullptr) return std::nullopt;
    std::set<std::string_view> values;
    for (const Values& moment : *answer) {
      for (const std::string& key : keys) {
        if (const auto found = moment->find(key); found != moment->end())
          values.insert(found->second.begin(), found->second.end());
      }
    }
    if (values.empty()) continue;
    if (!walk.anchor) return std::nullopt;
    for (const std::string_view value : values) index.find(*walk.anchor, value, reached);
    const QuerySet& unknown = index.unknown_of(walk.anchor->kind);
    reached.insert(unknown.begin(), unknown.end());
  }
  return reached;
}

std::optional<QuerySet> Router::concerned(const SiteIndex& index, const SiteRoutes& site) const {
  if (is_whole_) return std::nullopt;
  const std::vector<std::string> keys = changed_keys(site);
  if (keys.empty()) return QuerySet{};
  std::optional<QuerySet> narrowest;
  for (const Route& route : site.routes) {
    std::optional<QuerySet> reached = follow(index, route, keys);
    if (reached && narrowest)
      absl::erase_if(*reached, [&narrowest](LiveQuery* query) { return !narrowest->contains(query); });
    if (reached) narrowest = std::move(reached);
  }
  return narrowest;
}

}  // namespace fanlight::data
