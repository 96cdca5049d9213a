#pragma once

#include <vector>

#include "data/query/parse/literal.h"
#include "data/query/parse/parsing.h"
#include "data/write/write.h"

namespace fanlight::data::parsing {

// From an object that maps fields to values or, if it `takes_operators`, to the likes of {"$inc":1}.
[[nodiscard]] std::vector<Assignment> parse_assignments(const Collection& collection, Json fields,
                                                        bool takes_operators);

[[nodiscard]] Assignment plain_assignment(const Field& field, const Literal& value);

[[noreturn]] void refuse_field(std::string_view code, const Field& field, std::string_view complaint);

}  // namespace fanlight::data::parsing
