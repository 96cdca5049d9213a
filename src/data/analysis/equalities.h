#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/query/query.h"
#include "drivers/postgres/statement.h"

// What can be told from a row's own values about whether it is in a query's result.
namespace fanlight::data {

// A column's name, and a value as PostgreSQL prints it. Only for columns whose equal values print alike.
using Term = std::pair<std::string, std::string>;

// A row of the result has at least one of these terms.
using Clause = std::vector<Term>;

inline constexpr size_t max_clause_terms = 64;
inline constexpr size_t max_term_length = 256;  // values are shorter than this

// The clauses that the query's filter implies, the most selective first.
[[nodiscard]] std::vector<Clause> filter_clauses(const Query& query);

[[nodiscard]] const PolicyFacts& policy_facts_of(const Query& query, const std::string& role);

// Builds the policies' clause from the result of PolicyFacts::routing_sql. Returns nullopt if there are too
// many values to be of use.
[[nodiscard]] std::optional<Clause> policy_clause(const PolicyFacts& facts, const postgres::Rows& values);

// The columns that decide, for any role, whether a row is in the result and at which position. Returns
// nullopt if they are not known, or if their values are too large to be compared.
[[nodiscard]] std::optional<std::vector<std::string>> deciding_columns(const Query& query);

}  // namespace fanlight::data
