#pragma once

#include <vector>

#include "data/query/parse/parsing.h"

namespace fanlight::data::parsing {

// `direction` applies when `order_by` is a single field name. Either argument may be missing.
[[nodiscard]] std::vector<SortKey> parse_order(const Collection& collection, Json order_by,
                                               Json direction = {});

// Appends sort keys that break all ties: the collection's key, descending, or else each selected field.
void complete_order(RowSelection& selection, bool is_distinct);

}  // namespace fanlight::data::parsing
