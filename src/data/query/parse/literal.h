#pragma once

#include <string>
#include <string_view>

#include "base/json/json.h"
#include "base/result.h"
#include "data/query/model.h"

// Checks clients' values against column types, and converts them to SQL parameters.
namespace fanlight::data {

struct Literal {
  std::string text;  // a string's content, or the JSON of anything else
  Json json;         // missing for text from a URL, which has no type of its own

  [[nodiscard]] static Literal of(Json json) {
    return {json.is(Json::Type::string) ? json.as_string().value_or("") : std::string{json.raw()}, json};
  }

  [[nodiscard]] bool is_null() const { return json.is(Json::Type::null); }
};

struct TypedValue {
  std::string text;
  Cast cast = Cast::own;
};

// Converts a literal to the type. A failure says what was expected, such as "a number". Values of enums and
// rare types are left for PostgreSQL to check.
[[nodiscard]] Result<TypedValue, std::string_view> typed_value(const ColumnType& type,
                                                               const Literal& literal);

[[nodiscard]] bool is_decimal_number(std::string_view text);

[[nodiscard]] Filter comparison(const Operand& operand, Operator op, TypedValue value);

}  // namespace fanlight::data
