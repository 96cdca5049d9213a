#pragma once

#include "config/config.h"
#include "identity/tokens/token.h"

namespace fanlight::identity {

// A principal for the user `uid`, which lasts as long as the administrator's credential. It has none of the
// administrator's roles or claims. This does not check that the administrator may impersonate.
[[nodiscard]] PrincipalPtr impersonation(PrincipalPtr administrator, std::string uid);

[[nodiscard]] Result<void, TokenError> check_impersonator(const Principal& administrator,
                                                          const config::AuthConfig& config);

}  // namespace fanlight::identity
