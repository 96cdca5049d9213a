#include "data/live/patch/route_index.h"

#include <algorithm>

namespace fanlight::data {
namespace {

// The clause under which a query is indexed. A policy's clause is preferred: it differs between principals,
// so it rules out the most queries.
const Clause* leading_clause(const LiveQuery& query) {
  if (query.policy_clause) return &*query.policy_clause;
  return query.shape->clauses.empty() ? nullptr : &query.shape->clauses.front();
}

bool may_meet(const Clause& clause, const RowTerms& row, const std::vector<std::string>& known_columns) {
  return std::ranges::any_of(clause, [&](const Term& term) {
    return std::ranges::count(row, term) > 0 || std::ranges::count(known_columns, term.first) == 0;
  });
}

}  // namespace

void RouteIndex::add(LiveQuery& query) {
  all_.insert(&query);
  count_columns(query, 1);
  const Clause* clause = leading_clause(query);
  if (clause == nullptr) return void(without_clause_.insert(&query));
  for (const Term& term : *clause) {
    by_term_[term].insert(&query);
    by_column_[term.first].insert(&query);
  }
}

void RouteIndex::remove(LiveQuery& query) {
  all_.erase(&query);
  count_columns(query, -1);
  const Clause* clause = leading_clause(query);
  if (clause == nullptr) return void(without_clause_.erase(&query));
  for (const Term& term : *clause) {
    by_column_[term.first].erase(&query);
    by_term_[term].erase(&query);
    if (by_term_[term].empty()) by_term_.erase(term);
  }
}

void RouteIndex::count_columns(const LiveQuery& query, int change) {
  const auto count = [&](const std::string& column) {
    column_uses_[column] += change;
    if (column_uses_[column] == 0) column_uses_.erase(column);
  };
  const auto count_clause = [&](const Clause& clause) { std::ranges::for_each(clause, count, &Term::first); };
  std::ranges::for_each(query.shape->clauses, count_clause);
  if (query.policy_clause) count_clause(*query.policy_clause);
  if (query.shape->deciding) std::ranges::for_each(*query.shape->deciding, count);
}

std::vector<std::string> RouteIndex::columns() const {
  std::vector<std::string> names;
  names.reserve(column_uses_.size());
  for (const auto& [name, uses] : column_uses_) names.push_back(name);
  return names;
}

size_t RouteIndex::match(const RowTerms& row, const std::vector<std::string>& known_columns,
                         absl::FunctionRef<void(LiveQuery&)> visit) const {
  size_t examined = 0;
  const auto visit_matching = [&](const absl::flat_hash_set<LiveQuery*>& candidates) {
    examined += candidates.size();
    const auto is_met = [&](const Clause& clause) { return may_meet(clause, row, known_columns); };
    for (LiveQuery* query : candidates) {
      if (std::ranges::all_of(query->shape->clauses, is_met) &&
          (!query->policy_clause || is_met(*query->policy_clause)))
        visit(*query);
    }
  };
  for (const auto& [column, queries] : by_column_) {
    if (std::ranges::count(known_columns, column) == 0) visit_matching(queries);
  }
  visit_matching(without_clause_);
  for (const Term& term : row) {
    if (const auto found = by_term_.find(term); found != by_term_.end()) visit_matching(found->second);
  }
  return examined;
}

}  // namespace fanlight::data
