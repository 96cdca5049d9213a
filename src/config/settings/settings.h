#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings/section.h"

// The table of settings in table.inc, for look-up. It drives the file, the variables and the reference page.
namespace fanlight::config {

[[nodiscard]] const std::vector<Section>& config_sections();

// Why a key that other servers know, given as "section.key", is refused here.
[[nodiscard]] std::optional<std::string_view> why_unsupported(std::string_view name);

// The names under which a setting may be given, with its own name first in both lists. Settings of repeated
// sections have no variables.
[[nodiscard]] std::vector<std::string> names_in_file(const Section& section, const Setting& setting);
[[nodiscard]] std::vector<std::string> variable_names(const Section& section, const Setting& setting);

}  // namespace fanlight::config
