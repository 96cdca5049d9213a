#pragma once

#include <map>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include "data/live/subscriptions/live_query.h"

namespace fanlight::data {

// One version of a changed row, as far as we know it: a term for each known column that is not NULL.
using RowTerms = std::vector<Term>;

// The live queries on one table, by the equalities that a row must meet to be in their results. It finds the
// few that a change concerns. It can only rule queries out; what they may see is still PostgreSQL's to say.
class RouteIndex {
 public:
  // A query's clauses must not change while it is in the index.
  void add(LiveQuery& query);
  void remove(LiveQuery& query);

  // Those whose values can rule a query out.
  [[nodiscard]] std::vector<std::string> columns() const;
  [[nodiscard]] const absl::flat_hash_set<LiveQuery*>& all() const { return all_; }

  // Visits each query that such a row may be in, possibly more than once. Returns how many it examined.
  size_t match(const RowTerms& row, const std::vector<std::string>& known_columns,
               absl::FunctionRef<void(LiveQuery&)> visit) const;

 private:
  void count_columns(const LiveQuery& query, int change);

  absl::flat_hash_set<LiveQuery*> all_;
  absl::flat_hash_set<LiveQuery*> without_clause_;
  absl::flat_hash_map<Term, absl::flat_hash_set<LiveQuery*>> by_term_;
  std::map<std::string, absl::flat_hash_set<LiveQuery*>> by_column_;  // of the same clause as by_term_
  std::map<std::string, int> column_uses_;
};

}  // namespace fanlight::data
