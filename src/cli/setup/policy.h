#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/config.h"

// `fanlight setup --policy`.
namespace fanlight::cli {

// A row is a user's if this column holds their id, or a value of their token's claim.
struct RowCondition {
  std::string column;
  std::vector<std::string> claim_path;  // empty for the id

  // Reads COLUMN=uid or COLUMN=claim:PATH.
  [[nodiscard]] static Result<RowCondition> parse(std::string_view text);
};

struct PolicyRequest {
  std::string table;
  std::vector<RowCondition> conditions;  // all must hold
  bool allows_writes = false;
};

// Reads the catalog, changes nothing, and prints a migration.
[[nodiscard]] Result<void> run_policy(const config::Config& config, const PolicyRequest& request);

}  // namespace fanlight::cli
