#pragma once

#include <string>
#include <string_view>

// The likely fix for a name that the table of settings does not hold, in words that end an error.
namespace fanlight::config {

// `section` is empty for a key that stands above every heading.
[[nodiscard]] std::string fix_for_key(std::string_view section, std::string_view key);
[[nodiscard]] std::string fix_for_section(std::string_view name);
[[nodiscard]] std::string fix_for_variable(std::string_view name);

}  // namespace fanlight::config
