#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/loading/load.h"

// Which settings a running server takes from a new configuration.
namespace fanlight::config {

// The name is "section.key".
[[nodiscard]] bool is_reloadable(std::string_view name);

// Copies the reloadable settings that workers read from their Config. The key ring, TLS and the routes are
// replaced by their owners.
void take_reloadable(Config& running, const Config& fresh);

// The names of the settings that differ, in the order of the reference.
[[nodiscard]] std::vector<std::string> changed_settings(SettingValues before, SettingValues after);

}  // namespace fanlight::config
