#include "data/query/values/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <limits>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/json/json.h"
#include "base/text.h"
#include "data/query/parse/literal.h"
#include "data/query/values/type_oids.h"
#include "data/query/values/utc_time.h"

namespace fanlight::data {
namespace {

std::string significant_digits(std::string_view number) {
  std::string digits;
  for (const char byte : number.substr(0, number.find('e'))) {
    if (absl::ascii_isdigit(byte) && (byte != '0' || !digits.empty())) digits += byte;
  }
  digits.resize(digits.find_last_not_of('0') + 1);
  return digits;
}

// Whether a client that reads it into a double would write the same number back.
bool survives_double(std::string_view number) {
  if (number.size() <= std::numeric_limits<double>::digits10) return true;
  const auto value = parse_number<double>(number);
  if (!value) return false;
  std::array<char, 32> buffer{};
  const char* end = std::to_chars(buffer.begin(), buffer.end(), *value, std::chars_format::scientific).ptr;
  return significant_digits({buffer.data(), end}) == significant_digits(number);
}

bool is_json_number(std::string_view text) {
  const std::string_view size = text.substr(text.starts_with('-') ? 1 : 0);
  if (size.empty() || !absl::ascii_isdigit(size.front()) || !absl::ascii_isdigit(size.back())) return false;
  if (size.size() > 1 && size[0] == '0' && size[1] != '.') return false;
  return std::ranges::all_of(size, absl::ascii_isdigit) || (is_decimal_number(size) && Json::parse(size));
}

void append_number(std::string& out, ColumnType::Kind kind, std::string_view text) {
  std::string_view number = text;
  if (kind == ColumnType::Kind::numeric && number.find('.') != std::string_view::npos) {
    number = number.substr(0, number.find_last_not_of('0') + 1);
    if (number.ends_with('.')) number.remove_suffix(1);
  }
  if (is_json_number(number) && (kind == ColumnType::Kind::floating || survives_double(number))) {
    out += number;
  } else {
    append_json_string(out, text);
  }
}

void append_time(std::string& out, ColumnType::Kind kind, std::string_view text) {
  const auto moment = UtcTime::parse(text);
  if (!moment) return append_json_string(out, text);
  out += '"';
  kind == ColumnType::Kind::date ? moment->append_iso_date(out) : moment->append_iso(out);
  out += '"';
}

void append_bytes(std::string& out, std::string_view text) {
  if (!text.starts_with("\\x")) return append_json_string(out, text);
  out += R"({"type":"Buffer","data":[)";
  for (size_t at = 2; at + 1 < text.size(); at += 2) {
    unsigned byte = 0;
    std::from_chars(text.data() + at, text.data() + at + 2, byte, 16);
    out.append(at == 2 ? "" : ",").append(fmt::format_int{byte}.c_str());
  }
  out += "]}";
}

// Returns false if the text is not an array literal.
bool append_array_items(std::string& out, const ColumnType& element, std::string_view& text, int dimension) {
  constexpr int max_dimensions = 6;
  if (!text.starts_with('{') || dimension > max_dimensions) return false;
  text.remove_prefix(1);
  const std::string_view ends = element.oid == type_oids::box ? ";}" : ",}";
  std::string scratch;
  out += '[';
  while (!text.starts_with('}')) {
    if (!text.starts_with('{')) {
      append_value(out, element, take_item(text, ends, "NULL", scratch));
    } else if (!append_array_items(out, element, text, dimension + 1)) {
      return false;
    }
    if (text.starts_with('}')) break;
    if (!text.starts_with(ends.front())) return false;
    text.remove_prefix(1);
    out += ',';
  }
  text.remove_prefix(1);
  out += ']';
  return !out.ends_with(",]");
}

void append_array(std::string& out, const ColumnType& element, std::string_view text) {
  const size_t start = out.size();
  // Bounds, as in `[0:1]={a,b}`, have no place in JSON.
  std::string_view items = text.substr(text.starts_with('[') ? text.find('=') + 1 : 0);
  if (append_array_items(out, element, items, 1)) return;
  out.resize(start);
  append_json_string(out, text);
}

}  // namespace

void append_value(std::string& out, const ColumnType& type, std::optional<std::string_view> text) {
  using Kind = ColumnType::Kind;
  if (!text) {
    out += "null";
    return;
  }
  switch (type.kind) {
    case Kind::boolean:
      if (text != "t" && text != "f") break;
      out += text == "t" ? "true" : "false";
      return;
    case Kind::integer:
    case Kind::floating:
    case Kind::numeric:
      return append_number(out, type.kind, *text);
    case Kind::date:
    case Kind::timestamp:
    case Kind::timestamptz:
      return append_time(out, type.kind, *text);
    case Kind::json:
    case Kind::jsonb:
      out += trim(*text);
      return;
    case Kind::bytea:
      return append_bytes(out, *text);
    case Kind::array:
      return append_array(out, *type.element, *text);
    default:
      break;
  }
  append_json_string(out, *text);
}

std::optional<std::string_view> take_item(std::string_view& text, std::string_view ends,
                                          std::string_view null, std::string& scratch) {
  if (!text.starts_with('"')) {
    const std::string_view item = text.substr(0, std::ranges::find_first_of(text, ends) - text.begin());
    text.remove_prefix(item.size());
    return item == null ? std::nullopt : std::optional{item};
  }
  scratch.clear();
  size_t at = 1;
  for (; at < text.size(); ++at) {
    const bool is_escape =
        at + 1 < text.size() && (text[at] == '\\' || (text[at] == '"' && text[at + 1] == '"'));
    if (!is_escape && text[at] == '"') break;
    scratch += text[is_escape ? ++at : at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return scratch;
}

}  // namespace fanlight::data
