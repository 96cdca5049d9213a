#pragma once

#include <string_view>

#include "base/json/json.h"

// Text as editors and shells save it, which is how files and request bodies reach us.
namespace fanlight {

[[nodiscard]] std::string_view without_byte_order_mark(std::string_view text);

// What is wrong with the text's encoding, such as "the text is not UTF-8". Empty for valid UTF-8.
[[nodiscard]] std::string_view encoding_fault(std::string_view text);

// Like Json::parse(), but skips a byte-order mark. If the text is invalid because of how it was saved or
// typed, such as with curly quotes, the failure says so.
[[nodiscard]] Result<Json> parse_saved_json(std::string_view text);

// Like parse_saved_json(), but blank text is an empty object.
[[nodiscard]] Result<Json> parse_optional_json(std::string_view text);

}  // namespace fanlight
