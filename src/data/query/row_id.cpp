#include "data/query/row_id.h"

#include <algorithm>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "data/query/parse/parsing.h"

namespace fanlight::data {

std::optional<std::string> id_text(Json id) {
  if (!id.is(Json::Type::array) && !id.is(Json::Type::object)) return id.as_id();
  auto parts = id.children();
  if (parts != Json::Children::end()) ++parts;
  if (parts == Json::Children::end()) return std::nullopt;
  // JSON has two colons in a row only inside a string, where an escape means the same.
  return absl::StrReplaceAll(std::string{id.raw()}, {{"::", ":\\u003a"}});
}

namespace parsing {
namespace {

using KeyParts = std::vector<Literal>;

constexpr std::string_view part_separator = ":::";

// An id that can be split in more ways than this is treated as ambiguous, which bounds the work for one id.
constexpr size_t max_id_cuts = 32;

// Adds each way to cut `rest` into `count` more parts. False if there is none.
bool add_cuts(std::string_view rest, size_t count, KeyParts& taken, std::vector<KeyParts>& cuts) {
  if (count == 1) {
    cuts.emplace_back(taken).push_back({std::string{rest}});
    return true;
  }
  const size_t before = cuts.size();
  bool has_room = true;
  for (size_t end = rest.find(part_separator);
       has_room && end != std::string_view::npos && cuts.size() <= max_id_cuts;
       end = rest.find(part_separator, end + 1)) {
    taken.push_back({std::string{rest.substr(0, end)}});
    has_room = add_cuts(rest.substr(end + part_separator.size()), count - 1, taken, cuts);
    taken.pop_back();
  }
  return cuts.size() > before;
}

// Returns nullopt unless the array or object has a value for each field of the key, and no more.
std::optional<KeyParts> parts_in_json(const Collection& collection, Json id) {
  const auto& key = collection.key;
  KeyParts parts;
  for (const Json::Member& member : id.children()) {
    if (parts.size() == key.size()) return std::nullopt;
    const Json part = id.is(Json::Type::array) ? member.value : id[key[parts.size()]->name];
    if (!part.has_value()) return std::nullopt;
    parts.push_back(Literal::of(part));
  }
  return parts.size() == key.size() ? std::optional{std::move(parts)} : std::nullopt;
}

bool has_types_of_key(const Collection& collection, const KeyParts& parts) {
  return std::ranges::equal(collection.key, parts, [](const Field* field, const Literal& part) {
    return typed_value(field->column->type, part).has_value();
  });
}

std::string array_form_of(const Collection& collection) {
  std::vector<std::string_view> names;
  names.reserve(collection.key.size());
  for (const Field* field : collection.key) names.emplace_back(field->name);
  return fmt::format("the JSON array [{}]", fmt::join(names, ", "));
}

}  // namespace

std::vector<Literal> key_parts(const Collection& collection, std::string_view id) {
  if (collection.key.empty()) return {};
  if (collection.key.size() == 1) return {{std::string{id}}};

  std::vector<KeyParts> readings;
  KeyParts taken;
  add_cuts(id, collection.key.size(), taken, readings);
  const bool has_too_many = readings.size() > max_id_cuts;
  const Json json = id.starts_with('[') || id.starts_with('{') ? Json::parse(id).value_or(Json{}) : Json{};
  if (auto parts = parts_in_json(collection, json)) readings.push_back(std::move(*parts));
  if (readings.empty() && json.exists()) {
    refuse("BAD_REQUEST", fmt::format("an id of {} must be {} or an object of those fields, with no null",
                                      collection.name, array_form_of(collection)));
  }
  if (readings.size() < 2) return readings.empty() ? KeyParts{} : std::move(readings.front());

  // Types may decide: `1:::a:::b` has one meaning if the first column is an integer.
  std::erase_if(readings, [&](const KeyParts& parts) { return !has_types_of_key(collection, parts); });
  if (has_too_many || readings.size() > 1) {
    refuse("AMBIGUOUS_ID",
           fmt::format("the id {} could name several rows of {}; write it as {}, and in a path write each "
                       "colon of a part as \\u003a",
                       shown(id), collection.name, array_form_of(collection)));
  }
  return readings.empty() ? KeyParts{} : std::move(readings.front());
}

}  // namespace parsing
}  // namespace fanlight::data
