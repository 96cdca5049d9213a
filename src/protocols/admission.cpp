#include "protocols/admission.h"

#include <fmt/core.h>

#include "base/json.h"
#include "config/formats.h"

namespace fanlight {

DataError credential_error(TokenError error) {
  const auto as = [&error](int status, const char* code) {
    return DataError{status, code, std::string{error.cause}};
  };
  switch (error.kind) {
    case TokenError::Kind::expired:
      return as(401, "TOKEN_EXPIRED");
    case TokenError::Kind::revoked:
      return as(401, "SESSION_REVOKED");
    case TokenError::Kind::disabled:
      return as(401, "ACCOUNT_DISABLED");
    case TokenError::Kind::forbidden:
      return as(403, "FORBIDDEN");
    case TokenError::Kind::unavailable:
      return as(503, "DATABASE_UNAVAILABLE");
    case TokenError::Kind::lookup_failed:
      return as(503, "ROLE_LOOKUP_FAILED");
    case TokenError::Kind::unverifiable:
      return as(503, "TOKEN_CHECK_UNAVAILABLE");
    default:
      return as(401, "UNAUTHORIZED");
  }
}

DataError rate_error(const DataRate::Excess& excess, const RateLimitConfig& config) {
  return {429, "RATE_LIMITED",
          fmt::format("this caller may make {} data requests in {} ({})", excess.limit,
                      formats::duration({}, {}).show(config.window), excess.source),
          fmt::format(R"({{"retryAfter":{}}})", excess.retry_after.count())};
}

Result<void, DataError> check_scope(const Principal& principal, const DataUse& use) {
  const auto scope = missing_scope(principal, use);
  if (!scope) return {};
  return fail_with(DataError{403, "SCOPE_MISSING", "the API key lacks the scope " + *scope,
                             fmt::format(R"({{"requiredScope":{}}})", json_string(*scope))});
}

Grounds channel_grounds(const Config& config, const Principal& principal, Action action,
                        const std::string& channel, HubError error) {
  return {channel, error == HubError::forbidden ? explain_ruling(config, principal, action, channel) : ""};
}

}  // namespace fanlight
