#pragma once

#include <string>

#include "base/result.h"
#include "config/config.h"
#include "identity/accounts/api_keys.h"

// `fanlight key`. These work on the database, and need no running server.
namespace fanlight::cli {

[[nodiscard]] Result<void> run_key_create(const config::Config& config, const identity::KeyTerms& terms,
                                          bool wants_json);
[[nodiscard]] Result<void> run_key_list(const config::Config& config);
[[nodiscard]] Result<void> run_key_revoke(const config::Config& config, const std::string& id);

}  // namespace fanlight::cli
