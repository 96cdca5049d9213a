#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "data/analysis/sites/query_routes.h"
#include "data/live/subscriptions/live_query.h"

namespace fanlight::data {

using QuerySet = absl::flat_hash_set<LiveQuery*>;

// The live queries that have the same routes, indexed by the values of their anchors. Values are kept as
// hashes, since a false match only costs a read.
class SiteIndex : Pinned {
 public:
  explicit SiteIndex(const Shape& shape);

  void add(LiveQuery& query);
  void remove(LiveQuery& query);

  // Whether the query's next read should also run QueryRoutes::identity_sql, and pass its rows on.
  [[nodiscard]] bool lacks_identity(LiveQuery& query) const {
    return unknown_of(AnchorKind::identity).contains(&query);
  }
  void take_identity(LiveQuery& query, const postgres::Rows& values);

  // Call it when a read begins or ends, and after a patch. A query that is being read, or has failed, counts
  // as holding every row.
  void take_page(LiveQuery& query);

  // Adds the queries that have this value for the anchor.
  void find(const Anchor& anchor, std::string_view value, QuerySet& found) const;

  // The queries whose values of this kind are not known.
  [[nodiscard]] const QuerySet& unknown_of(AnchorKind kind) const {
    return unknown_.at(static_cast<size_t>(kind));
  }
  [[nodiscard]] const QuerySet& all() const { return all_; }

  const QueryRoutes routes;

 private:
  using Hashes = std::vector<std::uint64_t>;

  [[nodiscard]] bool has(AnchorKind kind) const {
    return std::ranges::count(routes.anchors, kind, &Anchor::kind) > 0;
  }
  void set(LiveQuery& query, AnchorKind kind, std::optional<Hashes> hashes);

  QuerySet all_;
  std::array<QuerySet, 3> unknown_;
  absl::btree_set<std::pair<std::uint64_t, LiveQuery*>> by_value_;
  absl::btree_set<std::tuple<LiveQuery*, AnchorKind, std::uint64_t>> by_query_;
};

}  // namespace fanlight::data
