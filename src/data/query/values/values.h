#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "data/catalog/catalog.h"

namespace fanlight::data {

// Appends, as JSON, a value as PostgreSQL prints it. JSON columns are trusted to hold JSON; any other text
// that does not fit its type becomes a string.
void append_value(std::string& out, const ColumnType& type, std::optional<std::string_view> text);

// Takes one item off the text of an array or a record, up to any of `ends`, and undoes its quoting. The
// result may point into `scratch`. An item that is `null` without quotes is NULL.
[[nodiscard]] std::optional<std::string_view> take_item(std::string_view& text, std::string_view ends,
                                                        std::string_view null, std::string& scratch);

}  // namespace fanlight::data
