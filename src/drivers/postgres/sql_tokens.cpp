#include "drivers/postgres/sql_tokens.h"

#include <absl/strings/ascii.h>

namespace fanlight::postgres {
namespace {

class SqlLexer {
 public:
  explicit SqlLexer(std::string_view text) : rest_{text} {}

  std::vector<SqlToken> tokens() {
    using enum SqlToken::Kind;
    std::vector<SqlToken> found;
    while (!rest_.empty()) {
      const std::string_view start = rest_;
      const size_t count = found.size();
      if (absl::ascii_isspace(rest_[0])) {
        take(1);
      } else if (rest_.starts_with("--")) {
        take(rest_.find_first_of("\r\n"));
      } else if (rest_.starts_with("/*")) {
        skip_comment();
      } else if (rest_.starts_with("e'") || rest_.starts_with("E'")) {
        take(1);
        found.push_back({string, take_quoted(true)});
      } else if (rest_[0] == '\'' || rest_[0] == '"') {
        found.push_back({rest_[0] == '"' ? quoted_name : string, take_quoted(false)});
      } else if (const std::string_view tag = dollar_tag(); !tag.empty()) {
        take(tag.size());
        found.push_back({string, std::string{take(rest_.find(tag))}});
        take(tag.size());
      } else if (is_letter(rest_[0])) {
        found.push_back({word, absl::AsciiStrToLower(std::string{take(word_end(true))})});
      } else {
        found.push_back({symbol, std::string{take(1)}});
      }
      if (found.size() > count) found.back().source = start.substr(0, start.size() - rest_.size());
    }
    return found;
  }

 private:
  static bool is_letter(char byte) {
    return absl::ascii_isalpha(byte) || byte == '_' || !absl::ascii_isascii(byte);
  }

  [[nodiscard]] size_t word_end(bool takes_dollars) const {
    size_t end = 1;
    while (end < rest_.size() && (is_letter(rest_[end]) || absl::ascii_isdigit(rest_[end]) ||
                                  (takes_dollars && rest_[end] == '$'))) {
      ++end;
    }
    return end;
  }

  [[nodiscard]] std::string_view dollar_tag() const {
    if (rest_[0] != '$') return {};
    const size_t end = word_end(false);
    return rest_.substr(end).starts_with('$') ? rest_.substr(0, end + 1) : std::string_view{};
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string take_quoted(bool has_escapes) {
    const std::string_view quote = take(1);
    std::string text;
    while (!rest_.empty()) {
      const std::string_view next = take(1);
      if (next == quote && !rest_.starts_with(quote)) break;
      text += next == quote || (has_escapes && next == "\\") ? take(1) : next;
    }
    return text;
  }

  void skip_comment() {
    int depth = 0;
    do {
      const int step = static_cast<int>(rest_.starts_with("/*")) - static_cast<int>(rest_.starts_with("*/"));
      depth += step;
      take(step == 0 ? 1 : 2);
    } while (depth > 0 && !rest_.empty());
  }

  std::string_view rest_;
};

}  // namespace

std::vector<SqlToken> sql_tokens(std::string_view text) { return SqlLexer{text}.tokens(); }

}  // namespace fanlight::postgres
