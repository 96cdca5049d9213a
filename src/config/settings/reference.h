#pragma once

#include <string>

namespace fanlight::config {

// Every setting, as the Markdown that docs/configuration.md ends with.
[[nodiscard]] std::string config_reference();

}  // namespace fanlight::config
