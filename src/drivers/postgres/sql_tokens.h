#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace fanlight::postgres {

struct SqlToken {
  enum class Kind : char { word, quoted_name, string, symbol };

  Kind kind = Kind::symbol;
  std::string text;  // a word in lower case; without quotes
  std::string_view source;

  [[nodiscard]] bool is_name() const { return kind == Kind::word || kind == Kind::quoted_name; }
  [[nodiscard]] bool is(std::initializer_list<std::string_view> any) const {
    return (kind == Kind::word || kind == Kind::symbol) && std::ranges::count(any, text) > 0;
  }
};

// Splits SQL into tokens, leaving out comments. Each digit, and each character of an operator, is a symbol of
// its own.
[[nodiscard]] std::vector<SqlToken> sql_tokens(std::string_view text);

}  // namespace fanlight::postgres
