#pragma once

#include <algorithm>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "config/formats/formats.h"

// Helpers for defining formats.
namespace fanlight::config::formats {

inline std::string breach(const std::string& rule, const WrittenValue& written, bool is_secret = false) {
  using enum WrittenValue::Shape;
  if (written.shape != single) {
    return fmt::format("it must be {}, not a {}", rule, written.shape == list ? "list" : "table");
  }
  return is_secret ? fmt::format("it must be {}", rule)
                   : fmt::format("it must be {}, not \"{}\"", rule, written.text);
}

// A format whose only failure is that the text does not follow the rule.
template <class Value>
Format<Value> by_rule(const std::string& rule,
                      const std::function<std::optional<Value>(const std::string&)>& parse,
                      std::function<std::string(const Value&)> show, bool is_secret = false) {
  const auto read = [=](const WrittenValue& written) -> Result<Value> {
    if (written.shape == WrittenValue::Shape::single) {
      if (auto value = parse(written.text)) return std::move(*value);
    }
    return fail(breach(rule, written, is_secret));
  };
  return {rule, read, std::move(show), is_secret};
}

inline Format<std::string> text_where(const std::string& rule, bool (*is_valid)(std::string_view),
                                      bool is_secret = false) {
  const auto parse = [is_valid](const std::string& text) {
    return is_valid(text) ? std::optional{text} : std::nullopt;
  };
  return by_rule<std::string>(rule, parse, std::identity{}, is_secret);
}

// `names` must be in the order of the enumerators.
template <class Enum>
Format<Enum> one_of(const std::vector<std::string>& names) {
  const auto parse = [names](const std::string& text) -> std::optional<Enum> {
    const auto found = std::ranges::find(names, absl::AsciiStrToLower(text));
    return found == names.end() ? std::nullopt : std::optional{static_cast<Enum>(found - names.begin())};
  };
  return by_rule<Enum>(
      fmt::format(R"("{}" or "{}")", absl::StrJoin(names.begin(), names.end() - 1, R"(", ")"), names.back()),
      parse, [names](Enum value) { return names.at(static_cast<size_t>(value)); });
}

// Keeps a reference to `names`, which must outlive the format.
template <class Names>
Format<std::string> one_name_of(const Names& names) {
  const auto parse = [&names](const std::string& text) {
    return std::ranges::count(names, text) > 0 ? std::optional{text} : std::nullopt;
  };
  return by_rule<std::string>("one of " + absl::StrJoin(names, ", ", absl::StreamFormatter()), parse,
                              std::identity{});
}

inline bool is_alphanumeric_or(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [others](char byte) {
    return absl::ascii_isalnum(byte) || others.find(byte) != std::string_view::npos;
  });
}

}  // namespace fanlight::config::formats
