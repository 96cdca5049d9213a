#include "data/write/rows/assignments.h"

#include <array>
#include <map>

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "data/query/values/type_oids.h"

namespace fanlight::data::parsing {
namespace {

constexpr std::array<std::pair<std::string_view, Assignment::Op>, 4> update_operators{
    {{"$inc", Assignment::Op::increment},
     {"$push", Assignment::Op::push},
     {"$pull", Assignment::Op::pull},
     {"$merge", Assignment::Op::merge}}};

// PostgreSQL silently truncates a value that is too long for `name` or `"char"`, so such a value is refused
// here. The failure describes what the type accepts.
Result<void, std::string_view> check_uncut(const ColumnType& type, const Literal& value) {
  constexpr size_t longest_name = 63;
  const ColumnType& item = type.kind == ColumnType::Kind::array ? *type.element : type;
  const bool is_name = item.oid == type_oids::name;
  if (!is_name && item.oid != type_oids::one_byte_char) return {};
  if (&item == &type) {
    if (value.is_null() || value.text.size() <= (is_name ? longest_name : 1)) return {};
    return fail_with(std::string_view{is_name ? "text of up to 63 bytes" : "one ASCII character"});
  }
  if (!value.json.is(Json::Type::array)) return fail_with(std::string_view{"a JSON array"});
  for (const Json::Member& each : value.json.children()) {
    if (const auto uncut = check_uncut(item, Literal::of(each.value)); !uncut) return uncut;
  }
  return {};
}

// Refuses a value that needs a wider type than the column's. A filter may compare in the wider type, but
// storing the value would round it or fail.
std::string stored_text(const Field& field, const Literal& value) {
  const ColumnType& type = field.column->type;
  auto typed = check_uncut(type, value).and_then([&] { return typed_value(type, value); });
  if (typed && (typed->cast == Cast::own || typed->cast == Cast::text)) return std::move(typed->text);
  const std::string_view wanted = !typed                           ? typed.error()
                                  : typed->cast == Cast::timestamp ? "a date without a time of day"
                                                                   : "an integer within its type's range";
  refuse_field("VALIDATION_INVALID_VALUE", field, fmt::format("takes {}", wanted));
}

// Describes the field and operand that the operator needs, or returns an empty string if these fit.
std::string_view operator_misfit(Assignment::Op op, ColumnType::Kind kind, Json operand) {
  using enum ColumnType::Kind;
  const bool is_json = kind == json || kind == jsonb;
  if (op == Assignment::Op::increment) {
    const bool is_number = kind == integer || kind == floating || kind == numeric;
    return is_number && is_decimal_number(Literal::of(operand).text) ? "" : "a numeric field and a number";
  }
  if (op == Assignment::Op::merge)
    return is_json && operand.is(Json::Type::object) ? "" : "a JSON field and an object";
  return is_json || kind == array ? "" : "an array or a JSON field";
}

Assignment assignment_of(const Field& field, Json value, bool takes_operators) {
  if (!value.is(Json::Type::object)) return plain_assignment(field, Literal::of(value));
  for (const auto& [name, op] : update_operators) {
    const Json operand = value[name];
    if (!operand.exists()) continue;
    const auto refuse_operator = [&, word = name](std::string_view reason) {
      refuse_field("VALIDATION_INVALID_OPERATOR", field,
                   fmt::format("cannot take {}, which needs {}", word, reason));
    };
    if (!takes_operators) refuse_operator("an update");
    if (++value.children() != Json::Children::end()) refuse_operator("to stand alone");
    const std::string_view misfit = operator_misfit(op, field.column->type.kind, operand);
    if (!misfit.empty()) refuse_operator(misfit);
    const bool is_lone_item =
        (op == Assignment::Op::push || op == Assignment::Op::pull) && !operand.is(Json::Type::array);
    const std::string json = is_lone_item ? fmt::format("[{}]", operand.raw()) : std::string{operand.raw()};
    return {&field, op, stored_text(field, Literal::of(Json::trusted(json)))};
  }
  return plain_assignment(field, Literal::of(value));
}

}  // namespace

void refuse_field(std::string_view code, const Field& field, std::string_view complaint) {
  throw Refusal{{Fault::bad_request, std::string{code}, fmt::format("{} {}", shown(field.name), complaint),
                 json_object("field", field.name)}};
}

Assignment plain_assignment(const Field& field, const Literal& value) {
  if (value.is_null()) return {&field};
  // A JSON string may spell NUL as an escape.
  const bool is_json = field.column->type.kind == ColumnType::Kind::json && value.json.exists();
  return {&field, Assignment::Op::set, is_json ? std::string{value.json.raw()} : stored_text(field, value)};
}

std::vector<Assignment> parse_assignments(const Collection& collection, Json fields, bool takes_operators) {
  if (!fields.is(Json::Type::object)) refuse("BAD_REQUEST", "a row's fields must be a JSON object");
  std::map<const Field*, Json> last_values;  // fields lie in one vector, so this is the table's order
  for (const auto& [key, value] : fields.children())
    last_values[&require_field(collection, *key.as_string())] = value;
  std::vector<Assignment> assignments;
  assignments.reserve(last_values.size());
  for (const auto& [field, value] : last_values)
    assignments.push_back(assignment_of(*field, value, takes_operators));
  return assignments;
}

}  // namespace fanlight::data::parsing
