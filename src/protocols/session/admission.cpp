#include "protocols/session/admission.h"

#include <fmt/core.h>

#include "base/json.h"
#include "config/formats/formats.h"

namespace fanlight::protocols {

data::DataError credential_error(identity::TokenError error) {
  const auto as = [&error](int status, const char* code) {
    return data::DataError{status, code, std::string{error.cause}};
  };
  switch (error.kind) {
    case identity::TokenError::Kind::expired:
      return as(401, "TOKEN_EXPIRED");
    case identity::TokenError::Kind::revoked:
      return as(401, "SESSION_REVOKED");
    case identity::TokenError::Kind::disabled:
      return as(401, "ACCOUNT_DISABLED");
    case identity::TokenError::Kind::forbidden:
      return as(403, "FORBIDDEN");
    case identity::TokenError::Kind::unavailable:
      return as(503, "DATABASE_UNAVAILABLE");
    case identity::TokenError::Kind::lookup_failed:
      return as(503, "ROLE_LOOKUP_FAILED");
    case identity::TokenError::Kind::unverifiable:
      return as(503, "TOKEN_CHECK_UNAVAILABLE");
    default:
      return as(401, "UNAUTHORIZED");
  }
}

data::DataError rate_error(const identity::DataRate::Excess& excess, const config::RateLimitConfig& config) {
  return {429, "RATE_LIMITED",
          fmt::format("this caller may make {} data requests in {} ({})", excess.limit,
                      config::formats::duration({}, {}).show(config.window), excess.source),
          fmt::format(R"({{"retryAfter":{}}})", excess.retry_after.count())};
}

Result<void, data::DataError> check_scope(const identity::Principal& principal,
                                          const identity::DataUse& use) {
  const auto scope = identity::missing_scope(principal, use);
  if (!scope) return {};
  return fail_with(data::DataError{403, "SCOPE_MISSING", "the API key lacks the scope " + *scope,
                                   fmt::format(R"({{"requiredScope":{}}})", json_string(*scope))});
}

identity::Grounds channel_grounds(const config::Config& config, const identity::Principal& principal,
                                  identity::Action action, const std::string& channel,
                                  channels::HubError error) {
  return {channel, error == channels::HubError::forbidden
                       ? identity::explain_ruling(config, principal, action, channel)
                       : ""};
}

}  // namespace fanlight::protocols
