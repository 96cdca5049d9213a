#pragma once

#include <string>

#include "base/result.h"

namespace fanlight::cli {

// Serves the demo's pages from inside the binary, and plays its backend by signing a token for any name.
// Without a database it has no task board.
Result<void> run_demo(const std::string& host, size_t port, const std::string& database_url);

}  // namespace fanlight::cli
