#pragma once

#include <vector>

#include "data/query/parse/literal.h"
#include "data/query/parse/parsing.h"
#include "data/write/write.h"

namespace fanlight::data::parsing {

// Parses a JSON object that maps fields to values. If `takes_operators`, a value may also be an operator such
// as {"$inc":1}.
[[nodiscard]] std::vector<Assignment> parse_assignments(const Collection& collection, Json fields,
                                                        bool takes_operators);

[[nodiscard]] Assignment plain_assignment(const Field& field, const Literal& value);

[[noreturn]] void refuse_field(std::string_view code, const Field& field, std::string_view complaint);

}  // namespace fanlight::data::parsing
