#pragma once

#include "data/analysis/sites/routes.h"
#include "data/query/query.h"

namespace fanlight::data {

// The routes of all sites of a query. Queries that differ only in their values have the same.
struct QueryRoutes {
  std::vector<SiteRoutes> sites;
  std::optional<SiteRoutes>
      own;  // the site of the query's own rows, if `keyed_table` leaves it out of `sites`
  std::vector<Anchor> anchors;
  // Selects the values of the identity anchors for the current identity, each after its place in `anchors`.
  std::string identity_sql;
};

// Gives nullopt if the query's sites cannot be found. `keyed_table` is as in Shape.
[[nodiscard]] std::optional<QueryRoutes> find_query_routes(const Query& query, postgres::Oid keyed_table);

// The comparisons of the query's filter, in the order in which filter anchors number them.
[[nodiscard]] std::vector<const Filter*> comparisons_of(const Query& query);

inline constexpr int max_anchor_values = 1000;

}  // namespace fanlight::data
