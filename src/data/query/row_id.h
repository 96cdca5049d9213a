#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/query/parse/literal.h"

// A row's id is its key as one text. For a key of one column that is the value itself. A composite key has
// two forms: its parts joined by `:::`, as in `7:::a`, and a JSON array or object, as in `[7,"a"]`, which can
// hold any parts. JSON that has no `:::` in it is never mistaken for the joined form.
namespace fanlight::data {

// The text of an id that is given inside JSON. Returns nullopt unless it is a string, a number, or an array
// or object of several parts.
[[nodiscard]] std::optional<std::string> id_text(Json id);

inline constexpr std::string_view id_forms = "a string, a number, or a composite key's array or object";

namespace parsing {

// Splits an id into one value for each column of the key, in the key's order. Empty if the id has no such
// parts. The values may point into `id`. Refuses an id that could name two rows, such as `x::::y` for ("x:",
// "y") and ("x", ":y").
[[nodiscard]] std::vector<Literal> key_parts(const Collection& collection, std::string_view id);

}  // namespace parsing
}  // namespace fanlight::data
