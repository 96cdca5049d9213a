#pragma once

#include "auth/scope.h"
#include "auth/token.h"
#include "clients/quotas.h"
#include "clients/refusals.h"
#include "hub/hub.h"
#include "query/request.h"

// The refusals that several protocols share.
namespace fanlight {

inline constexpr const char* foreign_origin_cause = "this page's origin is not in server.allowed_origins";

[[nodiscard]] DataError credential_error(TokenError error);
[[nodiscard]] DataError rate_error(const DataRate::Excess& excess, const RateLimitConfig& config);

[[nodiscard]] Result<void, DataError> check_scope(const Principal& principal, const DataUse& use);

[[nodiscard]] Grounds channel_grounds(const Config& config, const Principal& principal, Action action,
                                      const std::string& channel, HubError error);

}  // namespace fanlight
