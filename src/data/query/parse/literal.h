#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "base/result.h"
#include "data/query/model.h"

// Clients' values, on their way to becoming parameters.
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

// The failure says what was wanted instead, such as "a number". Enums and rare types are left to PostgreSQL.
[[nodiscard]] Result<TypedValue, std::string_view> typed_value(const ColumnType& type,
                                                               const Literal& literal);

[[nodiscard]] bool is_decimal_number(std::string_view text);

[[nodiscard]] Filter comparison(const Operand& operand, Operator op, TypedValue value);

}  // namespace fanlight::data
