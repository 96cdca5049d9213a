#pragma once

#include "config/config.h"
#include "identity/tokens/token.h"

namespace fanlight::identity {

// The user `uid`, for as long as the administrator's credential lasts. It has none of that one's roles or
// claims, and nothing has been checked yet.
[[nodiscard]] PrincipalPtr impersonation(PrincipalPtr administrator, std::string uid);

[[nodiscard]] Result<void, TokenError> check_impersonator(const Principal& administrator,
                                                          const config::AuthConfig& config);

}  // namespace fanlight::identity
