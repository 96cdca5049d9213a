#include "identity/tokens/token_maker.h"

#include <fmt/core.h>

#include "base/json.h"
#include "identity/tokens/token.h"

namespace fanlight::identity {
namespace {

// Even an empty subscribe or publish list would take the token out of the [[channels]] rules.
std::string list_claim(std::string_view name, const std::vector<std::string>& list) {
  return list.empty() ? "" : fmt::format(",{}:{}", json_string(name), json_string_array(list));
}

}  // namespace

std::string identity_claims(const config::AuthConfig& config, const TokenRequest& request) {
  std::string claims;
  for (const auto& [name, value] : Json::trusted(request.claims).children()) {
    const bool would_replace_user = name.equals("uid") && config.user_claim.empty() && !request.user.empty();
    if (!would_replace_user) claims += fmt::format(",{}:{}", name.raw(), value.raw());
  }
  if (!request.user.empty()) {
    claims += fmt::format(",{}:{}", json_string(config.user_claim.empty() ? "sub" : config.user_claim),
                          json_string(request.user));
  }
  return claims + list_claim(config.roles_claim, request.roles);
}

Result<std::string> issue_token(const config::AuthConfig& config, const TokenRequest& request) {
  if (config.secret.empty()) return fail("auth.secret is not set, so there is no key to sign a token with");
  if (is_reserved_uid(request.user)) return fail(reserved_uid_cause);
  const Duration now = wall_now().time_since_epoch();
  std::string claims = identity_claims(config, request);
  claims += fmt::format(R"(,"iat":{},"exp":{})", now / 1s, (now + request.ttl) / 1s);
  claims += list_claim("aud", config.audience);
  if (!config.issuer.empty()) claims += R"(,"iss":)" + json_string(config.issuer);
  claims += list_claim("subscribe", request.subscribe) + list_claim("publish", request.publish);
  return sign_token('{' + claims.substr(1) + '}', config.secret);
}

}  // namespace fanlight::identity
