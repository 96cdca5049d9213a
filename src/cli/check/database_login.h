#pragma once

#include "cli/check/finding.h"

namespace fanlight::cli {

// Tries database.url and database.direct_url. True if there is a database to look into.
[[nodiscard]] bool try_logins(const config::DatabaseConfig& config, Findings& findings);

// Why a node could not read the WAL now. Empty if it could.
[[nodiscard]] std::string replication_fault(const std::string& url);

}  // namespace fanlight::cli
