#pragma once

#include <string>

#include "base/result.h"
#include "config/config.h"
#include "identity/tokens/token_maker.h"

// The small commands. Their arguments have been checked, and they print to standard output.
namespace fanlight::cli {

[[nodiscard]] Result<void> run_token(const config::Config& config, const identity::TokenRequest& request,
                                     bool wants_json);

struct PublishRequest {
  std::string channel;
  std::string data;  // JSON, or "-" to read it from standard input
  std::string from;  // empty for none
  std::string event;
};

[[nodiscard]] Result<void> run_publish(const config::Config& config, const PublishRequest& request);
[[nodiscard]] Result<void> run_status(const config::Config& config);

}  // namespace fanlight::cli
