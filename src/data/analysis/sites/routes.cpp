#include "data/analysis/sites/routes.h"

#include <fmt/format.h>

#include "data/analysis/policy_facts.h"

namespace fanlight::data {
namespace {

constexpr size_t max_walk_hops = 4;

std::string column_at(size_t place, const Column& column) {
  return fmt::format("s{}.{}", place, postgres::quote_identifier(column.name));
}

bool is_same_column(const Side& one, const Side& other) {
  return one.column == other.column && one.site == other.site;
}

bool can_be_looked_up(const Table& table, const Role& login) {
  const auto is_plain = [&table](const std::string& name) {
    return std::ranges::find(table.columns, name, &Column::name)->has_plain_equality;
  };
  return sees_every_row(table, login) && !table.has_children && !table.has_foreign_rows &&
         !table.primary_key.empty() && std::ranges::all_of(table.primary_key, is_plain);
}

// Selects the keys that the parameters list, each with `value`.
std::string keyed_select(const Table& table, const std::string& value, const std::string& joins,
                         const std::string& tests) {
  std::vector<std::string> key;
  std::vector<std::string> lists;
  for (const std::string& name : table.primary_key) {
    const Column& column = *std::ranges::find(table.columns, name, &Column::name);
    key.push_back(column_at(0, column) + "::" + column.type.sql_name);
    lists.push_back(fmt::format("${}::{}[]", key.size(), column.type.sql_name));
  }
  const std::string among = lists.size() == 1 ? fmt::format("= any ({})", lists.front())
                                              : fmt::format("in (select pg_catalog.unnest({}))",
                                                            fmt::join(lists, "), pg_catalog.unnest("));
  return fmt::format("select {0}, {1} from {2} s0{3} where ({0}) {4}{5} limit {6}", fmt::join(key, ", "),
                     value, table.sql_name, joins, among, tests, max_walk_rows + 1);
}

// Fewer walks that concern everyone are better, and then fewer hops.
std::pair<size_t, size_t> cost_of(const Route& route) {
  std::pair<size_t, size_t> cost;
  for (const Walk& walk : route) {
    cost.first += walk.anchor ? 0 : 1;
    cost.second += walk.hops;
  }
  return cost;
}

using Demands = std::vector<const Condition*>;

void add_demands(const Condition& condition, Demands& demands) {
  if (condition.kind != Condition::Kind::all) return demands.push_back(&condition);
  for (const Condition& part : condition.parts) add_demands(part, demands);
}

// Searches the conditions on one site for the shortest way to one kind of anchor.
class RouteSearch {
 public:
  RouteSearch(const std::deque<ReadSite>& sites, size_t start, const Role& login, AnchorKind wanted,
              std::ptrdiff_t& steps_left)
      : sites_{sites}, start_{start}, login_{login}, wanted_{wanted}, steps_left_{steps_left} {}

  // The demands from `arm_start` on come from one arm of an OR, which needs a walk even if no equality gives
  // one.
  std::optional<Route> solve(const Demands& demands, std::optional<size_t> arm_start = {}) {
    if (searches_left_-- <= 0 || steps_left_ <= 0) return std::nullopt;
    std::vector<Path> paths{{{start_}}};
    for (size_t index = 0; index < paths.size(); ++index) {
      if (auto walk = extend(index, paths, demands)) return Route{std::move(*walk)};
    }
    std::optional<Route> best;
    for (size_t index = arm_start.value_or(0); index < demands.size(); ++index) {
      auto route = demands[index]->kind == Condition::Kind::any ? solve_arms(demands, index)
                   : arm_start && wanted_ == AnchorKind::identity
                       ? last_resort(*demands[index], paths, demands)
                       : std::nullopt;
      if (route && (!best || cost_of(*route) < cost_of(*best))) best = std::move(route);
    }
    return best;
  }

 private:
  struct Path {
    std::vector<size_t> sites;
    std::string joins;
  };

  std::optional<Route> solve_arms(const Demands& demands, size_t choice) {
    Route all;
    for (const Condition& arm : demands[choice]->parts) {
      Demands narrowed = demands;
      add_demands(arm, narrowed);
      const auto route = solve(narrowed, demands.size());
      if (!route) return std::nullopt;
      for (const Walk& walk : *route) {
        if (std::ranges::count(all, walk) == 0) all.push_back(walk);
      }
    }
    return all;
  }

  // Tries each column of the path's last site, and adds a path for each new site that one of them leads to.
  std::optional<Walk> extend(size_t index, std::vector<Path>& paths, const Demands& demands) const {
    const Path path = paths[index];
    const size_t site = path.sites.back();
    const size_t last = path.sites.size() - 1;
    for (const Column& column : sites_[site].table->columns) {
      for (const Side& side : equals_of({site, &column}, demands)) {
        if (side.column == nullptr) {
          if (side.anchor == wanted_)
            return walk(path, column_at(last, column), Anchor{side.anchor, side.text}, demands);
          continue;
        }
        const auto ends_there = [&side](const Path& each) { return each.sites.back() == side.site; };
        if (path.sites.size() > max_walk_hops || std::ranges::any_of(paths, ends_there)) continue;
        const bool is_alike =
            column.type.kind == side.column->type.kind && column.type.kind != ColumnType::Kind::enumeration;
        const char* cast = is_alike ? "" : "::pg_catalog.text";
        if (auto longer = joined(path, side.site,
                                 fmt::format("{0}{2} = {1}{2}", column_at(last + 1, *side.column),
                                             column_at(last, column), cast)))
          paths.push_back(std::move(*longer));
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Path> joined(Path path, size_t site, const std::string& on) const {
    const Table& table = *sites_[site].table;
    if (!sees_every_row(table, login_) || table.has_foreign_rows) return std::nullopt;
    path.sites.push_back(site);
    path.joins += fmt::format(" join {} s{} on {}", table.sql_name, path.sites.size() - 1, on);
    return path;
  }

  // Everything that the column equals, directly or through others.
  [[nodiscard]] std::vector<Side> equals_of(const Side& column, const Demands& demands) const {
    std::vector<Side> found{column};
    for (size_t index = 0; index < found.size() && steps_left_ > 0; ++index) {
      steps_left_ -= std::ssize(demands) + std::ssize(found);
      for (const Condition* demand : demands) {
        if (demand->kind != Condition::Kind::equal || found[index].column == nullptr) continue;
        const bool is_left = is_same_column(demand->left, found[index]);
        if (!is_left && !is_same_column(demand->right, found[index])) continue;
        const Side& other = is_left ? demand->right : demand->left;
        const auto is_other = [&other](const Side& each) { return is_same_column(each, other); };
        if (other.column == nullptr || std::ranges::none_of(found, is_other)) found.push_back(other);
      }
    }
    return found;
  }

  // For an arm that tests only the identity, such as a role; only a row, such as a flag; or the user's row in
  // a table that no equality leads to, such as a list of administrators.
  [[nodiscard]] std::optional<Route> last_resort(const Condition& demand, const std::vector<Path>& paths,
                                                 const Demands& demands) const {
    if (demand.kind == Condition::Kind::identity_test)
      return Route{walk(paths.front(), "true",
                        Anchor{wanted_, fmt::format("({})::pg_catalog.bool", demand.right.text)}, demands)};
    const auto reached =
        std::ranges::find(paths, demand.left.site, [](const Path& each) { return each.sites.back(); });
    if (demand.kind == Condition::Kind::row_test && reached != paths.end())
      return Route{walk(*reached, "true", {}, demands)};
    if (demand.kind != Condition::Kind::equal || demand.right.column != nullptr ||
        demand.right.anchor != wanted_)
      return std::nullopt;
    const auto path = joined(paths.front(), demand.left.site, "true");
    if (!path) return std::nullopt;
    return Route{walk(*path, column_at(1, *demand.left.column), Anchor{wanted_, demand.right.text}, demands)};
  }

  // Sites are numbered along the path, so that walks that do the same have the same text.
  [[nodiscard]] Walk walk(const Path& path, const std::string& value, std::optional<Anchor> anchor,
                          const Demands& demands) const {
    std::string tests;
    for (const Condition* demand : demands) {
      const auto place = std::ranges::find(path.sites, demand->left.site);
      if (demand->kind == Condition::Kind::row_test && place != path.sites.end())
        tests += fmt::format(" and {}{}", column_at(place - path.sites.begin(), *demand->left.column),
                             demand->right.text);
    }
    return {keyed_select(*sites_[start_].table, value, path.joins, tests), std::move(anchor),
            path.sites.size() - 1};
  }

  const std::deque<ReadSite>& sites_;
  size_t start_;
  const Role& login_;
  AnchorKind wanted_;
  std::ptrdiff_t& steps_left_;
  int searches_left_ = 200;
};

}  // namespace

SiteRoutes find_routes(const std::deque<ReadSite>& sites, size_t site, const Role& login,
                       std::ptrdiff_t& steps_left) {
  const Table& table = *sites[site].table;
  SiteRoutes found{table.oid};
  if (!can_be_looked_up(table, login)) return found;

  // The text of a value differs whenever a reader could tell two apart, as with 1.0 and 1.00.
  std::vector<std::string> read;
  for (const Column& column : table.columns) {
    if (sites[site].columns.contains(column.name)) read.push_back(column_at(0, column));
  }
  found.digest_sql = keyed_select(
      table,
      fmt::format("pg_catalog.sha256(pg_catalog.textsend(row({})::pg_catalog.text))", fmt::join(read, ", ")),
      "", "");

  Demands demands;
  for (const QueryLevel* level = sites[site].level.get(); level != nullptr; level = level->outer.get())
    add_demands(level->condition, demands);
  // Hops cost the database work. They are made only if the row's own values lead to no user and no page,
  // since a filter such as `state = 'open'` may be common to every tenant.
  std::optional<Route> distant;
  bool is_narrow = false;
  for (const AnchorKind kind : {AnchorKind::identity, AnchorKind::page, AnchorKind::filter}) {
    auto route = RouteSearch{sites, site, login, kind, steps_left}.solve(demands);
    if (route && cost_of(*route).second == 0) {
      is_narrow |= kind != AnchorKind::filter && cost_of(*route).first == 0;
      found.routes.push_back(std::move(*route));
    } else if (route && !distant) {
      distant = std::move(route);
    }
  }
  if (distant && !is_narrow) found.routes.push_back(std::move(*distant));
  return found;
}

}  // namespace fanlight::data
