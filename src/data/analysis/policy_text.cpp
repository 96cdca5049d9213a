#include "data/analysis/policy_text.h"

#include <algorithm>
#include <span>

#include <absl/strings/ascii.h>

#include "drivers/postgres/sql_tokens.h"

namespace fanlight::data {
namespace {

using Tokens = std::span<const postgres::SqlToken>;
using Routes = std::optional<std::vector<PolicyRoute>>;

std::string source_text(Tokens tokens) { return {tokens.front().source.begin(), tokens.back().source.end()}; }

// Splits at a word, or at an operator with a space on each side, where it stands outside all brackets.
std::vector<Tokens> split_outside_brackets(Tokens tokens, std::string_view separator) {
  std::vector<Tokens> parts;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    depth += static_cast<int>(tokens[at].is({"(", "["})) - static_cast<int>(tokens[at].is({")", "]"}));
    if (depth != 0 || !tokens[at].is({separator}) || at == start || at + 1 == tokens.size()) continue;
    if (tokens[at - 1].source.end() == tokens[at].source.begin() ||
        tokens[at].source.end() == tokens[at + 1].source.begin())
      continue;
    parts.push_back(tokens.subspan(start, at - start));
    start = at + 1;
  }
  parts.push_back(tokens.subspan(start));
  return parts;
}

bool is_in_parentheses(Tokens tokens) {
  int depth = 0;
  const auto closing = std::ranges::find_if(tokens, [&depth](const postgres::SqlToken& token) {
    return (depth += static_cast<int>(token.is({"("})) - static_cast<int>(token.is({")"}))) == 0;
  });
  return tokens.size() > 2 && closing == tokens.end() - 1;
}

const Column* find_column(const Table& table, const postgres::SqlToken& token) {
  // A column that is named like a keyword is printed in quotes, and a keyword in capitals.
  if (!token.is_name() || (token.kind == postgres::SqlToken::Kind::word && token.source != token.text))
    return nullptr;
  const auto found = std::ranges::find(table.columns, token.text, &Column::name);
  return found == table.columns.end() ? nullptr : &*found;
}

// Inside a subquery the row's columns have the table's name before them; outside they have none.
std::optional<std::set<std::string>> columns_in(const Table& table, Tokens tokens) {
  std::set<std::string> columns;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const postgres::SqlToken& token = tokens[at];
    if (token.is({"xmin", "xmax", "cmin", "cmax", "ctid", "tableoid"})) return std::nullopt;
    const bool is_type = at > 1 && tokens[at - 2].is({":"}) && tokens[at - 1].is({":"});
    if (!token.is_name() || is_type || (at > 0 && tokens[at - 1].is({".", "as"}))) continue;
    const bool qualifies = at + 2 < tokens.size() && tokens[at + 1].is({"."});
    const Column* column = find_column(table, tokens[qualifies ? at + 2 : at]);
    const bool is_table = token.text == table.name.name;
    if (is_table && column == nullptr) return std::nullopt;
    if (column != nullptr && (is_table || !qualifies)) columns.insert(column->name);
  }
  return columns;
}

// `column`, or `(column)::text`, where equal values print alike.
const Column* routable_column(const Table& table, Tokens tokens) {
  const bool is_cast =
      tokens.size() == 6 && is_in_parentheses(tokens.first(3)) && source_text(tokens.last(3)) == "::text";
  const Column* column =
      tokens.size() == 1 || is_cast ? find_column(table, tokens[is_cast ? 1 : 0]) : nullptr;
  return column != nullptr && column->has_plain_equality ? column : nullptr;
}

Routes route_by(const Table& table, Tokens left, Tokens right, bool is_subquery) {
  const Column* column = routable_column(table, left);
  if (column == nullptr || right.front().is({"all"}) || columns_in(table, right) != std::set<std::string>{})
    return std::nullopt;
  // A boolean is cast to `true` but printed as `t`.
  if (column->type.kind == ColumnType::Kind::boolean) {
    if (left.size() > 1 || right.size() > 1 || !right[0].is({"true", "false"})) return std::nullopt;
    return {{{column->name, right[0].is({"true"}) ? "select 't'" : "select 'f'", true}}};
  }
  const bool is_constant =
      right.front().kind == postgres::SqlToken::Kind::string || absl::ascii_isdigit(right.front().source[0]);
  const std::string values = is_subquery ? source_text(right)
                             : right.front().is({"any"})
                                 ? "select pg_catalog.unnest" + source_text(right.subspan(1))
                                 : "select " + source_text(right);
  return {{{column->name, values, is_constant}}};
}

Routes routes_in(const Table& table, Tokens tokens) {
  while (is_in_parentheses(tokens)) tokens = tokens.subspan(1, tokens.size() - 2);
  if (tokens.empty() || tokens.front().is({"select", "with", "values", "case"})) return std::nullopt;

  if (const auto choices = split_outside_brackets(tokens, "or"); choices.size() > 1) {
    std::vector<PolicyRoute> all;
    for (const Tokens choice : choices) {
      const Routes routes = routes_in(table, choice);
      if (!routes) return std::nullopt;
      all.insert(all.end(), routes->begin(), routes->end());
    }
    return all;
  }
  if (const auto demands = split_outside_brackets(tokens, "and"); demands.size() > 1) {
    Routes best;
    for (const Tokens demand : demands) {
      Routes routes = routes_in(table, demand);
      if (routes && (!best || std::ranges::any_of(*best, &PolicyRoute::is_constant)))
        best = std::move(routes);
    }
    return best;
  }
  if (const auto sides = split_outside_brackets(tokens, "in"); sides.size() == 2)
    return route_by(table, sides[0], sides[1], true);
  if (const auto sides = split_outside_brackets(tokens, "="); sides.size() == 2) {
    const Routes routes = route_by(table, sides[0], sides[1], false);
    return routes ? routes : route_by(table, sides[1], sides[0], false);
  }
  const Column* flag = tokens.size() == 1 ? routable_column(table, tokens) : nullptr;
  return flag != nullptr ? Routes{{{flag->name, "select 't'", true}}} : std::nullopt;
}

}  // namespace

std::optional<std::vector<PolicyRoute>> policy_routes(const Table& table, std::string_view expression) {
  return routes_in(table, postgres::sql_tokens(expression));
}

std::optional<std::set<std::string>> columns_read_by(const Table& table, std::string_view expression) {
  if (expression.empty()) return std::nullopt;
  return columns_in(table, postgres::sql_tokens(expression));
}

}  // namespace fanlight::data
