#pragma once

#include <string>

#include "config/config.h"
#include "identity/principal.h"

namespace fanlight::identity {

// The claims that rules and policies go by, as JSON. They are the token's, except that the roles which
// auth.account_query gave replace every copy of the token's own: `roles`, and whatever auth.roles_claim
// leads to. A copy that was a string stays one if the account has exactly one role. Any other becomes a list.
[[nodiscard]] std::string current_claims(const Principal& principal, const config::AuthConfig& config);

}  // namespace fanlight::identity
