#include "live/explain.h"

#include <fmt/core.h>

#include "auth/jwt.h"
#include "auth/token_maker.h"
#include "base/json.h"
#include "base/text.h"
#include "live/budget.h"
#include "live/data.h"
#include "live/explainer.h"

namespace fanlight {
namespace {

// Read as a token's, so that the claims mean what they would from a client.
Result<PrincipalPtr> principal_to_explain(const ExplainRequest& request, const AuthConfig& config) {
  const std::string claims =
      identity_claims(config, {.user = request.user, .roles = request.roles, .claims = request.claims});
  if (claims.empty()) return visitor();

  const std::string text = fmt::format(R"({{"exp":{}{}}})", INT64_MAX, claims);
  return read_claims(Json::trusted(text), config, Signer::application, wall_now(), {})
      .map_error([](const TokenError& error) {
        return fmt::format("a token with these claims would be refused: {}", error.cause);
      });
}

Result<Explanation, DataError> explain_and_wait(const Config& config, IdentityPtr identity,
                                                const ExplainRequest& request) {
  QueryRequest query{.json = request.query, .is_live = true};
  for (const std::string_view segment : split(request.path, '/')) {
    if (!segment.empty()) query.path.emplace_back(segment);
  }
  Loop loop;
  DatabaseSession session{loop, direct_sessions(config.database)};
  Result<Explanation, DataError> outcome;
  Explainer explainer{session, config, std::move(identity), std::move(query),
                      [&](Result<Explanation, DataError> result) {
                        outcome = std::move(result);
                        loop.stop();
                      }};
  loop.run();
  return outcome;
}

}  // namespace

std::string failure_text(const DataError& error) {
  return escape_controls(fmt::format("{}: {}", error.code, error.message));
}

Result<Explanation> explain(const Config& config, const ExplainRequest& request) {
  if (config.database.url.empty()) return fail("database.url is not set, so there is nothing to explain");
  const auto principal = principal_to_explain(request, config.auth);
  if (!principal) return fail(principal.error());
  const auto identity = data_identity(**principal, config);
  if (!identity && (*principal)->uid.empty())
    return fail(fmt::format("a visitor is refused ({}); name a user with --user, or in the form",
                            identity.error().message));
  return identity
      .and_then([&](const IdentityPtr& reader) { return explain_and_wait(config, reader, request); })
      .map_error(failure_text);
}

}  // namespace fanlight
