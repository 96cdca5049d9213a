#pragma once

#include <optional>
#include <string>

#include "data/query/page.h"

namespace fanlight::protocols::rebase {

// The JSON array that makes `after` out of `before`: each item is a row, or [start, count] for a run of the
// rows before. Nothing if it would be no shorter than the rows themselves.
//
// Rows are compared by address. They are interned, and one that was not is merely sent again.
[[nodiscard]] std::optional<std::string> edits_json(const std::vector<data::RowPtr>& before,
                                                    const std::vector<data::RowPtr>& after);

}  // namespace fanlight::protocols::rebase
