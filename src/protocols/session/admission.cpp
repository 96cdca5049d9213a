#include "protocols/session/admission.h"

#include <map>

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "config/formats/formats.h"

namespace fanlight::protocols {
namespace {

std::vector<identity::DataUse> uses_of(const data::WriteRequest& write) {
  using enum data::WriteRequest::Kind;
  const auto kind_of = [](bool deletes) {
    return deletes ? identity::DataUse::Kind::remove : identity::DataUse::Kind::write;
  };
  if (write.kind == call) return {{identity::DataUse::Kind::write}};
  if (write.kind != batch) return {{kind_of(write.kind == remove), write.path}};
  std::vector<identity::DataUse> uses;
  for (const Json::Member& item : Json::trusted(write.json)["operations"].children())
    uses.push_back(
        {kind_of(item.value["op"].equals("delete")), {item.value["collection"].as_string().value_or("")}});
  return uses;
}

}  // namespace

int http_status(const data::DataError& error) {
  using enum data::Fault;
  static const std::map<data::Fault, int> statuses{
      {bad_request, 400},         {unauthenticated, 401},    {forbidden, 403},
      {not_found, 404},           {method_not_allowed, 405}, {conflict, 409},
      {precondition_failed, 412}, {too_large, 413},          {key_reused, 422},
      {rate_limited, 429},        {internal, 500},           {not_supported, 501},
      {unavailable, 503},         {outcome_unknown, 504}};
  return error.status != 0 ? error.status : statuses.at(error.fault);
}

data::DataError credential_error(identity::TokenError error) {
  const auto as = [&error](data::Fault fault, const char* code) {
    return data::DataError{fault, code, std::string{error.cause}};
  };
  switch (error.kind) {
    case identity::TokenError::Kind::expired:
      return as(data::Fault::unauthenticated, "TOKEN_EXPIRED");
    case identity::TokenError::Kind::revoked:
      return as(data::Fault::unauthenticated, "SESSION_REVOKED");
    case identity::TokenError::Kind::disabled:
      return as(data::Fault::unauthenticated, "ACCOUNT_DISABLED");
    case identity::TokenError::Kind::forbidden:
      return as(data::Fault::forbidden, "FORBIDDEN");
    case identity::TokenError::Kind::unavailable:
      return as(data::Fault::unavailable, "DATABASE_UNAVAILABLE");
    case identity::TokenError::Kind::lookup_failed:
      return as(data::Fault::unavailable, "ROLE_LOOKUP_FAILED");
    case identity::TokenError::Kind::unverifiable:
      return as(data::Fault::unavailable, "TOKEN_CHECK_UNAVAILABLE");
    default:
      return as(data::Fault::unauthenticated, "UNAUTHORIZED");
  }
}

data::DataError rate_error(const identity::DataRate::Excess& excess) {
  return {data::Fault::rate_limited, "RATE_LIMITED",
          fmt::format("this caller may make {} data requests in {} ({})", excess.limit,
                      config::formats::duration({}, {}).show(excess.period), excess.source),
          json_object("retryAfter", excess.retry_after.count())};
}

Result<void, data::DataError> check_scope(const identity::Principal& principal,
                                          const identity::DataUse& use) {
  const auto scope = identity::missing_scope(principal, use);
  if (!scope) return {};
  return fail_with(data::DataError{data::Fault::forbidden, "SCOPE_MISSING",
                                   "the API key lacks the scope " + *scope,
                                   json_object("requiredScope", *scope)});
}

Result<void, data::DataError> admit_write(const identity::Principal& principal, data::WriteRequest& write) {
  write.is_by_api_key = principal.kind == identity::Principal::Kind::api_key;
  for (const identity::DataUse& use :
       write.is_by_api_key ? uses_of(write) : std::vector<identity::DataUse>{}) {
    if (auto allowed = check_scope(principal, use); !allowed) return allowed;
  }
  return {};
}

identity::Grounds channel_grounds(const config::Config& config, const identity::Principal& principal,
                                  identity::Action action, const std::string& channel,
                                  channels::HubError error) {
  return {channel, error == channels::HubError::forbidden
                       ? identity::explain_ruling(config, principal, action, channel)
                       : ""};
}

}  // namespace fanlight::protocols
