#pragma once

#include <deque>

#include "data/analysis/sites/condition.h"

// How to get from a changed row to the live queries that it may concern.
namespace fanlight::data {

struct Anchor {
  AnchorKind kind = AnchorKind::identity;
  std::string text;  // as in Side

  bool operator==(const Anchor&) const = default;
};

// A statement for the login that follows equalities from changed rows. Its parameters are the arrays of their
// keys' parts. Each row that it returns has a key, and a value of the anchor.
struct Walk {
  std::string sql;
  std::optional<Anchor> anchor;  // without one, any row concerns every query
  size_t hops = 0;

  bool operator==(const Walk&) const = default;
};

// A changed row concerns only the queries that one of these walks reaches, in the earlier or the later
// snapshot.
using Route = std::vector<Walk>;

struct SiteRoutes {
  postgres::Oid table = 0;
  // Takes keys like a walk, and returns each with a digest of the columns that the site reads. Empty if the
  // login cannot look the table's rows up.
  std::string digest_sql;
  std::vector<Route> routes;  // a query is concerned only if all of them reach it

  bool operator==(const SiteRoutes&) const = default;
};

inline constexpr int max_walk_rows = 20'000;

// The search takes its steps from `steps_left`, and finds no further route once they are spent.
[[nodiscard]] SiteRoutes find_routes(const std::deque<ReadSite>& sites, size_t site, const Role& login,
                                     std::ptrdiff_t& steps_left);

}  // namespace fanlight::data
