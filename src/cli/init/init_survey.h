#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace fanlight::cli {

inline constexpr std::string_view customary_user_role = "app_user";

// What `init` proposes for a database.
struct TableListing {
  std::string settings;             // the [database] and [collections.NAME] sections, as TOML
  std::optional<std::string> role;  // nothing if the user must choose
  std::vector<std::string> collections;
  int table_count = 0;
};

// Reads only the catalog, and changes nothing.
[[nodiscard]] Result<TableListing> survey_database(const std::string& url);

// The text as a TOML string. The result has no control characters, so it is safe in a comment too.
[[nodiscard]] std::string toml_string(std::string_view text);

// The NAME in [collections.NAME] that suits a table.
[[nodiscard]] std::string collection_key(const std::string& table);

}  // namespace fanlight::cli
