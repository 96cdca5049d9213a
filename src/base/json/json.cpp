#include "base/json/json.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/src.hpp>

#include "base/text.h"

namespace fanlight {
namespace {

// A handler for Boost.JSON's parser that builds no document. If it is given a string to fill, it appends the
// content of the JSON strings to it.
struct StringCollector {
  using Error = boost::json::error_code;
  using Part = boost::json::string_view;
  static constexpr size_t max_object_size = -1;
  static constexpr size_t max_array_size = -1;
  static constexpr size_t max_key_size = -1;
  static constexpr size_t max_string_size = -1;

  explicit StringCollector(std::string* content) : strings{content} {}

  bool on_string_part(Part part, size_t /*total*/, Error& /*error*/) const {
    if (strings != nullptr) strings->append(part.data(), part.size());
    return true;
  }
  bool on_string(Part part, size_t total, Error& error) const { return on_string_part(part, total, error); }

  static constexpr auto ignore = [](auto&&...) { return true; };
  static constexpr auto on_document_begin = ignore, on_document_end = ignore, on_object_begin = ignore,
                        on_object_end = ignore, on_array_begin = ignore, on_array_end = ignore,
                        on_bool = ignore, on_null = ignore;
  static constexpr auto ignore_text = [](Part, auto&&...) { return true; };
  static constexpr auto on_key_part = ignore_text, on_key = ignore_text, on_number_part = ignore_text,
                        on_comment_part = ignore_text, on_comment = ignore_text;
  static constexpr auto ignore_number = [](auto, Part, Error&) { return true; };
  static constexpr auto on_int64 = ignore_number, on_uint64 = ignore_number, on_double = ignore_number;

  std::string* strings;
};

Result<void> run_parser(std::string_view text, std::string* strings) {
  boost::json::parse_options options;
  options.max_depth = Json::max_depth;
  boost::json::basic_parser<StringCollector> parser{options, strings};
  boost::json::error_code error;
  const size_t used = parser.write_some(false, text.data(), text.size(), error);
  if (error == boost::json::error::too_deep) {
    return fail(fmt::format("JSON is nested more than {} levels deep", Json::max_depth));
  }
  if (error) return fail(fmt::format("invalid JSON at byte {}: {}", used, error.message()));
  if (used < text.size()) return fail(fmt::format("invalid JSON at byte {}: text after the value", used));
  return {};
}

// 1 for an escape of the first half of a UTF-16 pair, 2 for one of the second half, else 0.
int surrogate_half(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u") || absl::ascii_tolower(text[2]) != 'd') return 0;
  if (!std::ranges::all_of(text.substr(3, 3), absl::ascii_isxdigit) || text[3] < '8') return 0;
  return absl::ascii_tolower(text[3]) < 'c' ? 1 : 2;
}

// JSON's grammar allows half of a UTF-16 pair, and JavaScript writes one when an emoji is cut in two.
// The parser refuses it, so it is shown U+FFFD instead, at the same length.
std::string replace_lone_surrogates(std::string_view text) {
  std::string mended{text};
  for (size_t at = 0; (at = text.find('\\', at)) != std::string_view::npos; at += 2) {
    const int half = surrogate_half(text.substr(at));
    if (half == 1 && surrogate_half(text.substr(at + 6)) == 2) {
      at += 6;
    } else if (half != 0) {
      mended.replace(at + 2, 4, "fffd");
    }
  }
  return mended;
}

Result<void> validate(std::string_view text, std::string* strings) {
  auto outcome = run_parser(text, strings);
  if (outcome || text.find("\\u") == std::string_view::npos) return outcome;
  if (strings != nullptr) strings->clear();
  return run_parser(replace_lone_surrogates(text), strings);
}

// The rest of this file walks text that is known to be valid.

size_t string_length(std::string_view text) {
  // Most strings are short keys, whose end is found sooner without a call.
  constexpr size_t short_length = 12;
  size_t first = 1;
  while (first < short_length && text[first] != '"') ++first;
  for (size_t quote = text[first] == '"' ? first : text.find('"', first);;
       quote = text.find('"', quote + 1)) {
    size_t backslashes = 0;
    while (text[quote - 1 - backslashes] == '\\') ++backslashes;
    if (backslashes % 2 == 0) return quote + 1;
  }
}

size_t container_length(std::string_view text) {
  size_t at = 0;
  for (int depth = 0; at == 0 || depth > 0;) {
    const char next = text[at];
    if (next == '{' || next == '[') ++depth;
    if (next == '}' || next == ']') --depth;
    at += next == '"' ? string_length(text.substr(at)) : 1;
  }
  return at;
}

bool is_json_filler(char byte) { return byte == ',' || byte == ':' || byte <= ' '; }

size_t value_length(std::string_view text) {
  if (text.front() == '"') return string_length(text);
  if (text.front() == '{' || text.front() == '[') return container_length(text);
  return std::ranges::find_if(text, is_json_filler) - text.begin();
}

std::string_view between_delimiters(std::string_view text) { return text.substr(1, text.size() - 2); }

}  // namespace

Result<Json> Json::parse(std::string_view text) {
  return validate(text, nullptr).map([text] { return trusted(text); });
}

Json Json::trusted(std::string_view text) { return Json{trim(text)}; }

Json::Type Json::type() const {
  if (raw_.empty()) return Type::missing;
  switch (raw_.front()) {
    case 'n':
      return Type::null;
    case 't':
    case 'f':
      return Type::boolean;
    case '"':
      return Type::string;
    case '[':
      return Type::array;
    case '{':
      return Type::object;
    default:
      return Type::number;
  }
}

std::optional<bool> Json::as_bool() const {
  if (!is(Type::boolean)) return std::nullopt;
  return raw_ == "true";
}

std::optional<std::int64_t> Json::as_int() const { return parse_number<std::int64_t>(raw_); }

std::optional<std::uint64_t> Json::as_uint() const { return parse_number<std::uint64_t>(raw_); }

std::optional<std::string> Json::as_string() const {
  if (!is(Type::string)) return std::nullopt;
  if (raw_.find('\\') == std::string_view::npos) return std::string{between_delimiters(raw_)};
  std::string content;
  if (!validate(raw_, &content)) return std::nullopt;
  return content;
}

std::optional<std::string> Json::as_name() const { return has_lone_surrogate() ? std::nullopt : as_string(); }

std::optional<std::string> Json::as_id() const { return is(Type::number) ? std::string{raw_} : as_name(); }

bool Json::has_lone_surrogate() const {
  return raw_.find('\\') != std::string_view::npos && replace_lone_surrogates(raw_) != raw_;
}

bool Json::equals(std::string_view text) const {
  if (!is(Type::string)) return false;
  const std::string_view written = between_delimiters(raw_);
  // An escape is always longer than what it stands for.
  if (written.size() < text.size() || (written.size() == text.size() && written != text)) return false;
  if (written.find('\\') == std::string_view::npos) return written == text;
  return as_string() == text;
}

Json::Children Json::children() const { return Children{*this}; }

Json Json::operator[](std::string_view key) const {
  Json found;
  for (const Member& member : children()) {
    if (member.key.equals(key)) found = member.value;
  }
  return found;
}

Json::Children::Children(Json parent) : keyed_{parent.is(Type::object)} {
  if (keyed_ || parent.is(Type::array)) rest_ = between_delimiters(parent.raw());
  ++*this;
}

Json::Children& Json::Children::operator++() {
  if (keyed_) current_.key = take_value();
  current_.value = take_value();
  return *this;
}

Json Json::Children::take_value() {
  while (!rest_.empty() && is_json_filler(rest_.front())) rest_.remove_prefix(1);
  if (rest_.empty()) return {};
  const std::string_view value = rest_.substr(0, value_length(rest_));
  rest_.remove_prefix(value.size());
  return Json{value};
}

void append_json_string(std::string& out, std::string_view text) {
  const auto needs_escape = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  if (std::ranges::any_of(text, needs_escape)) {
    out += boost::json::serialize(boost::json::string_view{text.data(), text.size()});
    return;
  }
  append_all(out, "\"", text, "\"");
}

std::string json_string(std::string_view text) {
  std::string quoted;
  append_json_string(quoted, text);
  return quoted;
}

}  // namespace fanlight
