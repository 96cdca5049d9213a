#pragma once

#include <cmath>
#include <functional>
#include <ranges>
#include <string>
#include <type_traits>

#include <fmt/format.h>
#include <algorithm>
#include <array>

#include "base/json/json.h"

// Writes JSON. Keys and values alternate, and a value's type decides how it is written:
//
//   json_object("id", 7, "tags", names, "by", unless_empty(user), "data", raw_json(payload))
//
//   a string                  is always escaped, and must be UTF-8
//   a number or a bool        as itself; NaN and the infinities as null
//   nullptr, std::optional    null, or the value held
//   a range                   an array of its items
//   JsonText, Json, RawJson   as it stands; a missing Json as null
//
// A key that is a string literal is written as it stands. Any other key is escaped.
namespace fanlight {

struct RawJson {
  std::string_view text;
};

// For text that is JSON already. Nothing checks that.
[[nodiscard]] inline RawJson raw_json(std::string_view text) { return {text}; }

// The value of a member that may be left out. It borrows the value, so make it in the call that writes it.
template <class Value>
struct OptionalMember {
  bool is_written;
  const Value& value;
};

template <class Value>
[[nodiscard]] OptionalMember<Value> only_if(bool is_written, const Value& value) {
  return {is_written, value};
}

template <class Value>
[[nodiscard]] OptionalMember<Value> unless_empty(const Value& value) {
  return {!value.empty(), value};
}

[[nodiscard]] inline std::optional<std::string_view> null_if_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional{text};
}

// A string that holds one whole JSON value, and so is not quoted when it is written into another.
class JsonText : public std::string {
 public:
  explicit JsonText(std::string json) : std::string{std::move(json)} {}

  // Adds members to an object.
  template <class... KeyOrValue>
  void add(const KeyOrValue&... members);

  // Adds an item to an array.
  template <class Value>
  void push(const Value& item);
};

template <class Value>
void append_json(std::string& out, const Value& value) {
  if constexpr (std::is_same_v<Value, JsonText>) {
    out += value;
  } else if constexpr (std::is_same_v<Value, RawJson>) {
    out += value.text;
  } else if constexpr (std::is_same_v<Value, Json>) {
    out += value.exists() ? value.raw() : "null";
  } else if constexpr (std::is_null_pointer_v<Value>) {
    out += "null";
  } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
    append_json_string(out, value);
  } else if constexpr (std::is_same_v<Value, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::is_integral_v<Value>) {
    const fmt::format_int digits{value};
    out.append(digits.data(), digits.size());
  } else if constexpr (std::is_floating_point_v<Value>) {
    out += std::isfinite(value) ? fmt::to_string(value) : "null";
  } else if constexpr (std::ranges::range<Value>) {
    out += '[';
    for (const auto& item : value) append_json(out.back() == '[' ? out : out += ',', item);
    out += ']';
  } else {
    value.has_value() ? append_json(out, *value) : append_json(out, nullptr);
  }
}

inline void append_json_members(std::string& /*out*/) {}

// Continues the object that is still open at the end of `out`.
template <class Key, class Value, class... KeyOrValue>
void append_json_members(std::string& out, const Key& key, const Value& value, const KeyOrValue&... rest) {
  if constexpr (requires { value.is_written; }) {
    if (value.is_written) append_json_members(out, key, value.value);
  } else {
    const bool is_first = out.back() == '{';
    if constexpr (std::is_array_v<Key>) {
      // One append for the key and its punctuation, since this is on the path of every message.
      std::array<char, sizeof key + 3> text{',', '"'};
      std::ranges::copy(std::string_view{"\":"}, std::copy_n(key, sizeof key - 1, text.begin() + 2));
      out.append(std::string_view{text.data(), text.size()}.substr(is_first ? 1 : 0));
    } else {
      append_json_string(is_first ? out : out += ',', key);
      out += ':';
    }
    append_json(out, value);
  }
  append_json_members(out, rest...);
}

template <class... KeyOrValue>
void append_json_object(std::string& out, const KeyOrValue&... members) {
  append_json_members(out += '{', members...);
  out += '}';
}

// About how long a key or value is with its punctuation, so that most objects are allocated once.
template <class Value>
[[nodiscard]] size_t likely_json_size(const Value& value) {
  if constexpr (requires { value.is_written; }) {
    return value.is_written ? likely_json_size(value.value) : 0;
  } else if constexpr (std::is_same_v<Value, RawJson>) {
    return value.text.size();
  } else if constexpr (std::is_same_v<Value, Json>) {
    return value.raw().size();
  } else if constexpr (std::is_convertible_v<Value, std::string_view> && !std::is_null_pointer_v<Value>) {
    return std::string_view{value}.size() + 4;
  } else {
    return 12;
  }
}

template <class... KeyOrValue>
[[nodiscard]] JsonText json_object(const KeyOrValue&... members) {
  JsonText object{std::string{}};
  object.reserve((likely_json_size(members) + ... + 2));
  append_json_object(object, members...);
  return object;
}

template <class... Value>
[[nodiscard]] JsonText json_array(const Value&... items) {
  JsonText array{"[]"};
  (array.push(items), ...);
  return array;
}

// An array of what `to_value` makes of each item, as in json_array_of(rules, &Rule::name).
template <class Range, class ToValue = std::identity>
[[nodiscard]] JsonText json_array_of(const Range& items, ToValue to_value = {}) {
  JsonText array = json_array();
  for (const auto& item : items) array.push(std::invoke(to_value, item));
  return array;
}

template <class... KeyOrValue>
void JsonText::add(const KeyOrValue&... members) {
  pop_back();
  append_json_members(*this, members...);
  push_back('}');
}

template <class Value>
void JsonText::push(const Value& item) {
  pop_back();
  if (size() > 1) push_back(',');
  append_json(*this, item);
  push_back(']');
}

}  // namespace fanlight
