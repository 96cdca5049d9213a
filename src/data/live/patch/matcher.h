#pragma once

#include <string>
#include <vector>

#include "data/live/change_log.h"
#include "data/live/patch/probe_runner.h"
#include "data/live/subscriptions/registry.h"

namespace fanlight::data {

// A changed key that may concern a live query, and at which end of the round it may be in the result.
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

// The skip step for one table in one round: finds the few live queries that its changed keys concern. Where
// the login may, it first looks up what the rows' routing columns held before and after.
class Matcher : Pinned {
 public:
  Matcher(postgres::Oid table, TableDelta delta);

  // Those must have been run, well or not, before affected_queries() is called.
  void add_looks(std::vector<Probe>& looks, const RouteIndex& index, const CurrentSnapshot& before,
                 const CurrentSnapshot& after);

  // The keys live as long as this does.
  [[nodiscard]] std::vector<AffectedQuery> affected_queries(const RouteIndex& index) const;

  [[nodiscard]] postgres::Oid table() const { return table_; }

 private:
  // The changed rows at one end of the round.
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
