#include "data/query/cursor.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "base/text.h"
#include "data/query/parse/order.h"
#include "data/query/row_id.h"

namespace fanlight::data {

std::optional<size_t> key_part_of(const Query& query, const SortKey& sort_key) {
  const auto& key = query.collection->key;
  const auto found = std::ranges::find(key, sort_key.operand.field);
  if (found == key.end() || query.is_distinct || sort_key.operand.may_be_null()) return std::nullopt;
  return found - key.begin();
}

std::string cursor_at(const Query& query, const Row& row) {
  const auto parts = split(row.key, '\0');
  auto extras = Json::trusted(row.extras).children();
  std::string values;
  for (const SortKey& key : query.selection.order) {
    if (!values.empty()) values += ',';
    if (const auto part = key_part_of(query, key)) {
      append_json_string(values, parts[*part]);
    } else {
      values += (*extras).value.raw();
      ++extras;
    }
  }
  JsonText keys = json_array();
  for (const SortKey& key : std::span{query.selection.order}.first(query.asked_sort_keys))
    keys.push(json_array(key.operand.name(), key.is_descending != query.is_reversed ? "desc" : "asc",
                         key.has_nulls_first != query.is_reversed ? "first" : "last"));
  return to_base64url(json_object("k", keys, "v", json_array(raw_json(values))));
}

namespace parsing {
namespace {

constexpr size_t most_columns = 1600;  // of a PostgreSQL table

[[noreturn]] void refuse_cursor(
    std::string message = "after, or an end of the range, is not a cursor of this query") {
  refuse("INVALID_CURSOR", std::move(message));
}

// The filter for rows that sort after `literal` by this key, and for rows that tie with it and meet
// `if_tied`.
Filter beyond_in_key(const SortKey& key, const Literal& literal, std::optional<Filter> if_tied) {
  using Kind = Filter::Kind;
  const Operand& operand = key.operand;
  if (literal.is_null()) {
    return Filter::group(key.has_nulls_first ? Kind::any : Kind::all,
                         Filter::null_test(operand, !key.has_nulls_first),
                         if_tied ? std::move(*if_tied) : Filter::nothing());
  }
  const auto value = typed_value(operand.type(), literal);
  if (!value) refuse_cursor(fmt::format("the cursor needs {} for {}", value.error(), shown(operand.name())));
  Filter beyond = comparison(operand, key.is_descending ? Operator::less : Operator::greater, *value);
  if (if_tied) {
    // The redundant `>=` or `<=` bound lets an index scan start at the cursor.
    Filter bound = comparison(operand, key.is_descending ? Operator::at_most : Operator::at_least, *value);
    beyond = Filter::group(Kind::all, std::move(bound),
                           Filter::group(Kind::any, std::move(beyond), std::move(*if_tied)));
  }
  if (key.has_nulls_first || !operand.may_be_null()) return beyond;
  return Filter::group(Kind::any, std::move(beyond), Filter::null_test(operand, true));
}

}  // namespace

Filter rows_beyond(const std::vector<SortKey>& order, const Place& place, bool is_inclusive) {
  if (order.empty() || place.size() != order.size()) refuse_cursor();
  std::optional<Filter> filter = is_inclusive ? std::optional{Filter{}} : std::nullopt;
  for (size_t index = order.size(); index-- > 0;)
    filter = beyond_in_key(order[index], place[index], std::move(filter));
  return std::move(*filter);
}

std::vector<postgres::Parameter> place_parameters(const std::vector<SortKey>& order, const Place& place) {
  std::vector<postgres::Parameter> values(place.size());
  for (size_t index = 0; index < place.size(); ++index) {
    if (place[index].is_null()) continue;
    auto value = typed_value(order.at(index).operand.type(), place[index]);
    if (!value || (value->cast != Cast::own && value->cast != Cast::text))
      refuse_cursor(fmt::format("the value for {} is not of its type", shown(order[index].operand.name())));
    values[index] = std::move(value->text);
  }
  return values;
}

Cursor::Cursor(Json encoded) : json_{from_base64url(encoded.as_string().value_or("")).value_or("")} {
  const auto json = Json::parse(json_);
  if (!json || !(*json)["k"].is(Json::Type::array) || !(*json)["v"].is(Json::Type::array)) refuse_cursor();
}

std::vector<SortKey> Cursor::order(const Sortables& sortables) const {
  try {
    return parse_order(sortables, Json::trusted(json_)["k"]);
  } catch (const Refusal&) {
    refuse_cursor();
  }
}

Place Cursor::place() const {
  Place place;
  for (const auto& [key, value] : Json::trusted(json_)["v"].children()) {
    if (place.size() > most_columns + max_sort_keys) refuse_cursor();
    const auto text = value.as_string();
    place.push_back(text ? Literal{*text} : Literal::of(value));
  }
  return place;
}

Place place_of_row(const RowSelection& selection, Json row) {
  if (!row.is(Json::Type::object)) refuse_cursor(R"(startAfter must be {"id":…,"values":{…}})");
  const auto& key = selection.collection->key;
  const std::optional<std::string> id = id_text(row["id"]);
  const Json values = row["values"];
  const auto parts = id ? key_parts(*selection.collection, *id) : std::vector<Literal>{};
  Place place;
  for (const SortKey& sort_key : selection.order) {
    const Operand& operand = sort_key.operand;
    const size_t part = std::ranges::find(key, operand.field) - key.begin();
    if (operand.is_whole_field() && part < parts.size()) {
      place.push_back({parts[part].text, parts[part].is_null() ? Json::trusted("null") : Json{}});
      continue;
    }
    const Json value = values[operand.name()];
    if (!value.exists())
      refuse_cursor(fmt::format("the row to start from has no value for {}", shown(operand.name())));
    place.push_back(Literal::of(value));
  }
  return place;
}

}  // namespace parsing
}  // namespace fanlight::data
