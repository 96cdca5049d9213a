#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "config/config.h"

namespace fanlight::identity {

struct TokenRequest {
  std::string user;  // empty for none
  std::vector<std::string> roles;
  std::vector<std::string> subscribe;
  std::vector<std::string> publish;
  Duration ttl = 1h;
  std::string claims = "{}";  // further ones, as a JSON object; the fields above replace them
};

// The request's further claims, its user and its roles, as members of a JSON object. Each begins with a
// comma.
[[nodiscard]] std::string identity_claims(const config::AuthConfig& config, const TokenRequest& request);

// Signs with auth.secret, for the configured issuer and audience.
[[nodiscard]] Result<std::string> issue_token(const config::AuthConfig& config, const TokenRequest& request);

}  // namespace fanlight::identity
