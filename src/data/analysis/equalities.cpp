#include "data/analysis/equalities.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace fanlight::data {
namespace {

std::optional<Clause> if_short(Clause clause) {
  const auto is_short = [](const Term& term) { return term.second.size() < max_term_length; };
  if (clause.size() > max_clause_terms || !std::ranges::all_of(clause, is_short)) return std::nullopt;
  return clause;
}

std::optional<Clause> clause_of(const Filter& filter) {
  Clause clause;
  if (filter.kind == Filter::Kind::comparison) {
    const Column& column = *filter.operand.field->column;
    const bool is_equality = filter.op == Operator::equal || filter.op == Operator::in;
    if (!is_equality || !filter.operand.is_whole_field() || !column.has_plain_equality ||
        filter.cast != Cast::own)
      return std::nullopt;
    for (const std::string& value : filter.values) clause.emplace_back(column.name, value);
  } else if (filter.kind == Filter::Kind::any) {
    for (const Filter& choice : filter.children) {
      const auto terms = clause_of(choice);
      if (!terms) return std::nullopt;
      clause.insert(clause.end(), terms->begin(), terms->end());
    }
  } else {
    return std::nullopt;
  }
  return if_short(std::move(clause));
}

// Adds the columns that the filter compares. Returns false if the filter may read anything else.
bool gather_columns(const Filter& filter, std::set<std::string>& columns) {
  switch (filter.kind) {
    case Filter::Kind::comparison:
      columns.insert(filter.operand.field->column->name);
      return true;
    case Filter::Kind::all:
    case Filter::Kind::any:
    case Filter::Kind::negation:
      return std::ranges::all_of(filter.children,
                                 [&](const Filter& child) { return gather_columns(child, columns); });
    default:
      return false;
  }
}

}  // namespace

std::vector<Clause> filter_clauses(const Query& query) {
  std::vector<Clause> clauses;
  for (const Filter& demand : query.selection.filter.children) {
    if (auto clause = clause_of(demand)) clauses.push_back(std::move(*clause));
  }
  // Clauses on booleans go last, since a boolean splits the rows in two at best.
  std::ranges::stable_partition(clauses, [](const Clause& clause) {
    return clause.empty() || (clause[0].second != "t" && clause[0].second != "f");
  });
  return clauses;
}

const PolicyFacts& policy_facts_of(const Query& query, const std::string& role) {
  static const PolicyFacts unknown;
  const auto& facts = query.collection->source->facts_by_role;
  const auto found = facts.find(role);
  return found == facts.end() ? unknown : found->second;
}

std::optional<Clause> policy_clause(const PolicyFacts& facts, const postgres::Rows& values) {
  if (std::cmp_greater(values.size(), max_clause_terms)) return std::nullopt;
  Clause clause;
  for (int row = 0; row < values.size(); ++row) {
    if (const auto value = values.value(row, 1))
      clause.emplace_back(facts.routing_columns.at(*parse_number<size_t>(values.text(row, 0))), *value);
  }
  return if_short(std::move(clause));
}

std::optional<std::vector<std::string>> deciding_columns(const Query& query) {
  const Source& source = *query.collection->source;
  std::set<std::string> names;
  if (!gather_columns(query.selection.filter, names)) return std::nullopt;
  for (const SortKey& key : query.selection.order) names.insert(key.operand.field->column->name);
  for (const auto& [role, facts] : source.facts_by_role) {
    if (!facts.columns) return std::nullopt;
    names.insert(facts.columns->begin(), facts.columns->end());
  }
  for (const Column& column : source.table.columns) {
    using enum ColumnType::Kind;
    const bool may_be_large =
        std::ranges::count(std::array{json, jsonb, bytea, array, other}, column.type.kind) > 0;
    if (may_be_large && names.contains(column.name)) return std::nullopt;
  }
  return std::vector<std::string>{names.begin(), names.end()};
}

}  // namespace fanlight::data
