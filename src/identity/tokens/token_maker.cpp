#include "identity/tokens/token_maker.h"

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "identity/tokens/token.h"

namespace fanlight::identity {
namespace {

// JWT libraries disagree about a claim that is there twice, so only the last one stays.
std::string without_overridden_claims(Json claims) {
  std::string members;
  for (const auto& [name, value] : claims.children()) {
    if (claims[name.as_string().value_or("")].raw().data() == value.raw().data())
      members += fmt::format("{}{}:{}", members.empty() ? "" : ",", name.raw(), value.raw());
  }
  return '{' + members + '}';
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
  if (!request.roles.empty())
    claims += fmt::format(",{}:{}", json_string(config.roles_claim), json_array_of(request.roles));
  return claims;
}

Result<std::string> issue_token(const config::AuthConfig& config, const TokenRequest& request) {
  if (config.secret.empty()) return fail("auth.secret is not set, so there is no key to sign a token with");
  if (is_reserved_uid(request.user)) return fail(reserved_uid_cause);
  const Duration now = wall_now().time_since_epoch();
  JsonText claims{'{' + identity_claims(config, request).erase(0, 1) + '}'};
  // Even an empty subscribe or publish list would take the token out of the [[channels]] rules.
  claims.add("iat", now / 1s, "exp", (now + request.ttl) / 1s, "aud", unless_empty(config.audience), "iss",
             unless_empty(config.issuer), "subscribe", unless_empty(request.subscribe), "publish",
             unless_empty(request.publish));
  return sign_token(without_overridden_claims(Json::trusted(claims)), config.secret);
}

}  // namespace fanlight::identity
