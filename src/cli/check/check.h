#pragma once

#include <string>

#include "base/result.h"

namespace fanlight::cli {

struct CheckRequest {
  bool is_offline = false;  // only the configuration, and the files that it names
  bool wants_json = false;
};

// Prints what it finds, and fails if any of it is an error.
[[nodiscard]] Result<void> run_check(const std::string& config_path, CheckRequest request);

}  // namespace fanlight::cli
