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

// By its long name (`>=`) or its short one (`gte`).
[[nodiscard]] std::optional<Operator> find_operator(std::string_view name);
[[nodiscard]] std::optional<Operator> find_short_operator(std::string_view name);

// Such as `=` or `contains`: no operator, but surely meant as one.
[[nodiscard]] bool resembles_operator(std::string_view name);

[[nodiscard]] bool takes_list(Operator op);

// `name` is a field, a JSON path, or either of them behind relations.
[[nodiscard]] Filter bind_condition(const Collection& collection, std::string_view name, Condition condition,
                                    Usage& usage);

}  // namespace fanlight::data::parsing
