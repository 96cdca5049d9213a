#pragma once

#include <string>

#include "base/result.h"
#include "config/config.h"

namespace fanlight::cli {

// Prints the channel's messages, one JSON line each, beginning with up to `last` kept ones. Once it has
// subscribed it outlasts lost connections and restarts, so it returns only with a failure.
[[nodiscard]] Result<void> run_tail(const config::Config& config, const std::string& channel, size_t last);

}  // namespace fanlight::cli
