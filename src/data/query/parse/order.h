#pragma once

#include <vector>

#include "data/query/parse/parsing.h"

namespace fanlight::data::parsing {

// `direction` is for a lone field name. Either may be missing.
[[nodiscard]] std::vector<SortKey> parse_order(const Collection& collection, Json order_by,
                                               Json direction = {});

// Adds what breaks all ties: the key, descending, or else each selected field.
void complete_order(RowSelection& selection, bool is_distinct);

}  // namespace fanlight::data::parsing
