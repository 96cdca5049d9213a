#pragma once

#include "base/result.h"
#include "config/config.h"

namespace fanlight::cli {

struct SetupRequest {
  bool removes = false;
  bool only_prints = false;
};

// Installs what the configured collections need in the database, or removes all that was ever installed.
[[nodiscard]] Result<void> run_setup(const config::Config& config, SetupRequest request);

}  // namespace fanlight::cli
