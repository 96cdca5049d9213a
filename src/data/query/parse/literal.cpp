#include "data/query/parse/literal.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <absl/strings/ascii.h>

#include "base/crypto.h"
#include "base/text.h"
#include "data/query/values/type_oids.h"
#include "data/query/values/utc_time.h"

namespace fanlight::data {
namespace {

using Typing = Result<TypedValue, std::string_view>;

Typing wants(std::string_view what) { return fail_with(what); }

bool is_all_digits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

std::string_view without_sign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

bool is_special_number(std::string_view text) { return text == "NaN" || without_sign(text) == "Infinity"; }

Typing typed_boolean(std::string_view text) {
  if (equals_ignoring_case(text, "true") || text == "t" || text == "1") return TypedValue{"t"};
  if (equals_ignoring_case(text, "false") || text == "f" || text == "0") return TypedValue{"f"};
  return wants("true or false");
}

Typing typed_integer(postgres::Oid oid, const std::string& text) {
  const auto number = parse_number<std::int64_t>(text);
  if (!number) return is_decimal_number(text) ? TypedValue{text, Cast::numeric} : wants("a number");
  const bool overflows = (oid == type_oids::smallint && !std::in_range<std::int16_t>(*number)) ||
                         (oid == type_oids::integer && !std::in_range<std::int32_t>(*number));
  return TypedValue{std::to_string(*number), overflows ? Cast::bigint : Cast::own};
}

Typing typed_floating(postgres::Oid oid, const std::string& text) {
  if (is_special_number(text)) return TypedValue{text};
  const std::string_view size = without_sign(text);
  const bool fits =
      oid == type_oids::real ? parse_number<float>(size).has_value() : parse_number<double>(size).has_value();
  return is_decimal_number(text) && fits ? TypedValue{text} : wants("a number within its type's range");
}

Typing typed_uuid(std::string text) {
  constexpr std::string_view shape = "00000000-0000-0000-0000-000000000000";
  const auto fits = [](char byte, char model) {
    return model == '-' ? byte == '-' : absl::ascii_isxdigit(byte);
  };
  if (!std::ranges::equal(text, shape, fits)) return wants("a UUID");
  absl::AsciiStrToLower(&text);
  return TypedValue{std::move(text)};
}

// Times are parsed here because PostgreSQL is too lenient: it would accept `now`, read a time in the
// session's zone, or drop a value's zone or time of day.
Typing typed_time(ColumnType::Kind kind, const std::string& text) {
  if (text == "infinity" || text == "-infinity") return TypedValue{text};
  const auto moment = UtcTime::parse(text);
  if (!moment) return wants("an ISO 8601 date or time, no finer than a microsecond");
  const bool is_date = kind == ColumnType::Kind::date;
  const bool has_time = !is_date || !moment->is_midnight();
  const absl::CivilDay end{has_time ? 294'277 : 5'874'898, 1, 1};
  if (moment->second < absl::CivilDay{-4713, 11, 24} || moment->second >= end) {
    return wants("a date within PostgreSQL's range");
  }
  return TypedValue{moment->for_postgres(has_time), is_date && has_time ? Cast::timestamp : Cast::own};
}

Typing typed_bytes(const Literal& literal) {
  constexpr std::string_view wanted = R"(\x and hexadecimal digits, or {"type":"Buffer","data":[…]})";
  if (literal.json.is(Json::Type::object) && literal.json["data"].is(Json::Type::array)) {
    std::string bytes;
    for (const auto& item : literal.json["data"].children()) {
      const auto byte = parse_number<std::uint8_t>(item.value.raw());
      if (!byte) return wants(wanted);
      bytes += static_cast<char>(*byte);
    }
    return TypedValue{"\\x" + to_hex(bytes)};
  }
  const std::string_view text = literal.text;
  const bool is_hex = text.starts_with("\\x") && text.size() % 2 == 0 &&
                      std::ranges::all_of(text.substr(2), absl::ascii_isxdigit);
  return is_hex ? TypedValue{literal.text} : wants(wanted);
}

Typing typed_json(const Literal& literal) {
  if (literal.json.exists()) return TypedValue{std::string{literal.json.raw()}};
  return TypedValue{Json::parse(literal.text) ? literal.text : json_string(literal.text)};
}

Typing typed_array(const ColumnType& element, const Literal& literal) {
  if (!literal.json.is(Json::Type::array)) {
    const bool is_postgres_form = literal.text.ends_with('}') && !literal.json.is(Json::Type::object);
    return is_postgres_form ? TypedValue{literal.text} : wants("an array");
  }
  std::vector<postgres::Parameter> items;
  Cast cast = Cast::own;
  for (const auto& item : literal.json.children()) {
    postgres::Parameter& parameter = items.emplace_back();
    if (!item.value.has_value()) continue;
    Typing value = typed_value(element, Literal::of(item.value));
    if (!value) return value;
    parameter = std::move(value->text);
    cast = std::max(cast, value->cast);
  }
  return TypedValue{postgres::array_parameter(items), cast};
}

Typing typed_scalar(const ColumnType& type, const std::string& text) {
  using Kind = ColumnType::Kind;
  switch (type.kind) {
    case Kind::boolean:
      return typed_boolean(text);
    case Kind::integer:
      return typed_integer(type.oid, text);
    case Kind::floating:
      return typed_floating(type.oid, text);
    case Kind::numeric:
      return is_decimal_number(text) || is_special_number(text) ? TypedValue{text} : wants("a number");
    case Kind::uuid:
      return typed_uuid(text);
    case Kind::date:
    case Kind::timestamp:
    case Kind::timestamptz:
      return typed_time(type.kind, text);
    default:
      const bool cuts_text = type.oid == type_oids::name || type.oid == type_oids::one_byte_char;
      return TypedValue{text, cuts_text ? Cast::text : Cast::own};
  }
}

}  // namespace

bool is_decimal_number(std::string_view text) {
  if (const size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    const std::string_view exponent = without_sign(text.substr(mark + 1));
    if (exponent.empty() || exponent.size() > 3 || !is_all_digits(exponent)) return false;
    text = text.substr(0, mark);
  }
  text = without_sign(text);
  const size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  return point + fraction.size() > 0 && is_all_digits(text.substr(0, point)) && is_all_digits(fraction);
}

Result<TypedValue, std::string_view> typed_value(const ColumnType& type, const Literal& literal) {
  using Kind = ColumnType::Kind;
  if (literal.text.find('\0') != std::string::npos) return wants("text without NUL");
  if (type.kind == Kind::json || type.kind == Kind::jsonb) return typed_json(literal);
  if (type.kind == Kind::array) return typed_array(*type.element, literal);
  if (type.kind == Kind::bytea) return typed_bytes(literal);
  if (literal.json.is(Json::Type::array) || literal.json.is(Json::Type::object))
    return wants("a single value");
  return typed_scalar(type, literal.text);
}

Filter comparison(const Operand& operand, Operator op, TypedValue value) {
  Filter filter{.kind = Filter::Kind::comparison, .operand = operand, .op = op, .cast = value.cast};
  filter.values.push_back(std::move(value.text));
  return filter;
}

}  // namespace fanlight::data
