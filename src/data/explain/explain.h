#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "config/config.h"
#include "data/explain/explanation.h"

namespace fanlight::data {

struct ExplainRequest {
  std::string path;
  std::string user;  // empty for none
  std::vector<std::string> roles;
  std::string claims = "{}";  // each is a JSON object
  std::string query = "{}";
};

// Blocks until the explanation is ready, using a connection and a loop of its own.
[[nodiscard]] Result<Explanation> explain(const config::Config& config, const ExplainRequest& request);

[[nodiscard]] std::string failure_text(const DataError& error);

}  // namespace fanlight::data
