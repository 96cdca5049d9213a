#pragma once

#include <string>
#include <vector>

#include "data/live/change_log.h"
#include "data/live/patch/probe_runner.h"
#include "data/live/subscriptions/registry.h"

namespace fanlight::data {

// The key of a changed row that may affect a live query. `before` and `after` say whether the row may be in
// the query's result in the round's earlier and later snapshot.
struct Candidate {
  std::string_view key;
  bool before = false;
  bool after = false;

  bool operator==(const Candidate&) const = default;

  template <class State>
  friend State AbslHashValue(State state, const Candidate& each) {
    return State::combine(std::move(state), each.key.data(), each.before, each.after);
  }
};

struct AffectedQuery {
  LiveQueryPtr query;
  std::vector<Candidate> candidates;  // empty if there are too many to list
};

// The skip step for one table in one round: finds the few live queries that the changed rows may affect. If
// the login role can see all of the table's rows, it first looks up the values of their routing columns
// before and after the change.
class Matcher : Pinned {
 public:
  Matcher(postgres::Oid table, TableDelta delta);

  // Appends to `looks` the look-ups that affected_queries() needs. Run them before calling it; one that fails
  // only widens the match.
  void add_looks(std::vector<Probe>& looks, const RouteIndex& index, const CurrentSnapshot& before,
                 const CurrentSnapshot& after);

  // The candidates' keys point into this Matcher, which must outlive them.
  [[nodiscard]] std::vector<AffectedQuery> affected_queries(const RouteIndex& index) const;

  [[nodiscard]] postgres::Oid table() const { return table_; }

 private:
  // The changed rows as they are in one of the round's two snapshots.
  struct Versions {
    bool is_known = false;
    absl::flat_hash_map<std::string, RowTerms> by_key;
  };

  void look(std::vector<Probe>& looks, const QueryPtr& query, const CurrentSnapshot& moment,
            bool TableDelta::Existence::* exists, Versions& versions);
  [[nodiscard]] bool stays_outside(const LiveQuery& query, const std::string& key) const;

  postgres::Oid table_;
  TableDelta delta_;
  std::vector<std::string> columns_;
  Versions before_;
  Versions after_;
};

}  // namespace fanlight::data
