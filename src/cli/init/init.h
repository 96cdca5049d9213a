#pragma once

#include <string>

#include "base/result.h"
#include "config/loading/load.h"

namespace fanlight::cli {

struct InitRequest {
  std::string path = config::local_config_path;
  std::string database_url;  // empty for none
  bool wants_json = false;
};

// Never overwrites a file.
[[nodiscard]] Result<void> run_init(const InitRequest& request);

}  // namespace fanlight::cli
