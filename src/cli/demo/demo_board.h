#pragma once

#include <string>

#include "base/result.h"
#include "config/config.h"

namespace fanlight::cli {

// Creates the demo's tables, policies and role in the database, and adds its collections to the config.
[[nodiscard]] Result<void> install_board(const std::string& url, config::Config& config);

}  // namespace fanlight::cli
