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

// Indexes the live queries on one table by the equalities that a row must meet to be in their results, such
// as `room_id = 7`, to find the few that a change may affect. The index only rules queries out; PostgreSQL
// still decides which rows each query may see.
class RouteIndex {
 public:
  // A query's clauses must not change while it is in the index.
  void add(LiveQuery& query);
  void remove(LiveQuery& query);

  // The columns whose values can rule a query out.
  [[nodiscard]] std::vector<std::string> columns() const;
  [[nodiscard]] const absl::flat_hash_set<LiveQuery*>& all() const { return all_; }

  // Visits each query whose result may contain the row, possibly more than once. Returns the number of
  // queries examined.
  size_t match(const RowTerms& row, const std::vector<std::string>& known_columns,
               absl::FunctionRef<void(LiveQuery&)> visit) const;

 private:
  void count_columns(const LiveQuery& query, int change);

  absl::flat_hash_set<LiveQuery*> all_;
  absl::flat_hash_set<LiveQuery*> without_clause_;
  absl::flat_hash_map<Term, absl::flat_hash_set<LiveQuery*>> by_term_;
  std::map<std::string, absl::flat_hash_set<LiveQuery*>> by_column_;  // indexes the same clause as by_term_
  std::map<std::string, int> column_uses_;
};

}  // namespace fanlight::data
