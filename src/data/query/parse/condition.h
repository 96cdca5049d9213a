#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "data/query/parse/literal.h"
#include "data/query/parse/parsing.h"

// One condition on one field, whichever way it was written.
namespace fanlight::data::parsing {

struct Condition {
  Operator op = Operator::equal;
  std::vector<Literal> values;  // one, unless the operator takes a list
};

// Finds an operator by its long name (`>=`) or its short one (`gte`).
[[nodiscard]] std::optional<Operator> find_operator(std::string_view name);
[[nodiscard]] std::optional<Operator> find_short_operator(std::string_view name);

// Whether a word that is not an operator was surely meant as one, such as `=` or `contains`.
[[nodiscard]] bool resembles_operator(std::string_view name);

[[nodiscard]] bool takes_list(Operator op);

// Turns a condition into a Filter. `name` is a field or a JSON path, which may be reached through relations.
[[nodiscard]] Filter bind_condition(const Collection& collection, std::string_view name, Condition condition,
                                    Usage& usage);

}  // namespace fanlight::data::parsing
