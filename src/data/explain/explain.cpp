#include "data/explain/explain.h"

#include <fmt/core.h>

#include "base/json/json.h"
#include "base/text.h"
#include "data/budget.h"
#include "data/data_client.h"
#include "data/explain/explainer.h"
#include "identity/accounts/credential_rechecker.h"
#include "identity/tokens/jwt.h"
#include "identity/tokens/token_maker.h"

namespace fanlight::data {
namespace {

Async<identity::Verdict> ask_for_account(identity::CredentialRechecker& rechecker,
                                         identity::PrincipalPtr principal) {
  Pending<std::vector<identity::Verdict>> asked;
  rechecker.recheck_credentials({std::move(principal)}, asked.callback());
  const std::vector<identity::Verdict> verdicts = co_await asked;
  co_return verdicts.front();
}

identity::Verdict with_account_applied(const config::Config& config, const identity::PrincipalPtr& claimed) {
  if (!identity::needs_recheck(*claimed, config.auth)) return claimed;
  // A token that does not say when it was issued would count as older than any sign-out.
  auto fresh = std::make_shared<identity::Principal>(*claimed);
  if (fresh->issued == identity::Principal::IssueTime{})
    fresh->issued = std::chrono::ceil<identity::Principal::IssueTime::duration>(wall_now());
  net::Loop loop;
  identity::CredentialRechecker rechecker{loop, config, nullptr};
  return loop.run_until(ask_for_account(rechecker, std::move(fresh)));
}

// The claims are parsed as a token's are, so that they mean what they would from a client.
Result<identity::PrincipalPtr> principal_to_explain(const ExplainRequest& request,
                                                    const config::Config& config) {
  const std::string claims = identity::identity_claims(
      config.auth, {.user = request.user, .roles = request.roles, .claims = request.claims});
  if (claims.empty()) return identity::visitor();

  const std::string text = fmt::format(R"({{"exp":{}{}}})", INT64_MAX, claims);
  return identity::read_claims(Json::trusted(text), config.auth, identity::Signer::application, wall_now(),
                               {})
      .and_then(
          [&config](const identity::PrincipalPtr& claimed) { return with_account_applied(config, claimed); })
      .map_error([](const identity::TokenError& error) {
        return fmt::format("a token with these claims would be refused: {}", error.cause);
      });
}

QueryRequest query_to_explain(const ExplainRequest& request) {
  QueryRequest query{.json = request.query, .is_live = true};
  for (const std::string_view segment : split(request.path, '/')) {
    if (!segment.empty()) query.path.emplace_back(segment);
  }
  return query;
}

Result<Explanation, DataError> explain_and_wait(const config::Config& config, identity::IdentityPtr identity,
                                                QueryRequest query) {
  net::Loop loop;
  postgres::DatabaseSession session{loop, direct_sessions(config.database)};
  Explainer explainer{config, std::move(identity)};
  return loop.run_until(explainer.explain(session, std::move(query)));
}

}  // namespace

std::string failure_text(const DataError& error) {
  return escape_controls(fmt::format("{}: {}", error.code, error.message));
}

Result<Explanation> explain(const config::Config& config, const ExplainRequest& request,
                            const std::optional<QueryRequest>& query) {
  if (config.database.url.empty()) return fail("database.url is not set, so there is nothing to explain");
  const auto principal = principal_to_explain(request, config);
  if (!principal) return fail(principal.error());
  const auto identity = data_identity(**principal, config);
  if (!identity && (*principal)->uid.empty())
    return fail(fmt::format("a visitor is refused ({}); name a user with --user, or in the form",
                            identity.error().message));
  return identity
      .and_then([&](const identity::IdentityPtr& reader) {
        return explain_and_wait(config, reader, query ? *query : query_to_explain(request));
      })
      .map_error(failure_text);
}

Result<Explanation> explain_subscription(const config::Config& config, const SubscribedQuery& subscribed) {
  return explain_and_wait(config, std::make_shared<const identity::SqlIdentity>(subscribed.identity),
                          subscribed.request)
      .map_error(failure_text);
}

}  // namespace fanlight::data
