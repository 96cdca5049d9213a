#include "identity/access/access.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "base/text.h"
#include "config/channel_rules.h"
#include "identity/tokens/current_claims.h"

namespace fanlight::identity {
namespace {

constexpr size_t max_remembered_grants = 100'000;

// What {uid} or {claim.NAME} stands for. Empty if the principal has no such value.
std::string placeholder_value(const config::AuthConfig& config, const Principal& principal,
                              std::string_view placeholder) {
  if (placeholder == "uid") return principal.uid;
  const std::string claims = current_claims(principal, config);
  Json claim = Json::trusted(claims);
  for (const std::string_view key : split(placeholder.substr(placeholder.find('.') + 1), '.'))
    claim = claim[key];
  return claim.as_id().value_or("");
}

bool is_among(const config::Audience& audience, const Principal& principal) {
  switch (audience.kind) {
    case config::Audience::Kind::anyone:
      return true;
    case config::Audience::Kind::signed_in:
      return principal.is_signed_in();
    case config::Audience::Kind::role:
      return std::ranges::count(principal.roles, audience.text) > 0;
    case config::Audience::Kind::sql:
    case config::Audience::Kind::nobody:
      break;
  }
  return false;
}

std::string explain_audience(const config::Audience& audience, const Principal& principal) {
  switch (audience.kind) {
    case config::Audience::Kind::anyone:
      return "lets anyone in";
    case config::Audience::Kind::signed_in:
      return principal.is_signed_in() ? "lets signed-in users in"
             : principal.uid.empty() ? "needs a signed-in user, and there is no token with a sub or uid claim"
                                     : "needs a signed-in user, and this is a guest or an API key";
    case config::Audience::Kind::role:
      return fmt::format("needs the role {}, and the user's roles are {}", json_string(audience.text),
                         json_array_of(principal.roles));
    case config::Audience::Kind::sql:
      return "asks the database: " + audience.text;
    case config::Audience::Kind::nobody:
      break;
  }
  return "lets nobody in";
}

config::AccessRule access_rule(const config::Config& config, const Principal& principal,
                               std::optional<config::Audience> config::ChannelRule::* key,
                               std::string_view channel) {
  return config::find_access_rule(config.channels, key, channel, [&](auto placeholder, auto segment) {
    return placeholder_value(config.auth, principal, placeholder) == segment;
  });
}

std::string explain_misfit(const config::Config& config, const config::ChannelRule& rule,
                           const Principal& principal, std::string_view channel) {
  std::string misfit;
  std::ignore = rule.match.matches(channel, [&](std::string_view placeholder, std::string_view segment) {
    const std::string own = placeholder_value(config.auth, principal, placeholder);
    if (own == segment) return true;
    misfit = fmt::format("needs {{{}}} to be {}, and it is {}", placeholder, json_string(segment),
                         own.empty() ? "missing" : json_string(own));
    return false;
  });
  return misfit;
}

// Names the rule that decides. If another rule reserves the channel for somebody else, through a placeholder
// such as {uid}, that rule is named first.
std::string explain_rules(const config::Config& config, const Principal& principal,
                          std::optional<config::Audience> config::ChannelRule::* key,
                          std::string_view key_name, std::string_view channel) {
  const auto [deciding, claimant] = access_rule(config, principal, key, channel);
  const auto name_of = [&](const config::ChannelRule& rule) {
    return fmt::format("the {}rule for {}", rule.*key ? std::string{key_name} + ' ' : "",
                       json_string(rule.match.text()));
  };
  const std::string claim =
      claimant == nullptr
          ? ""
          : fmt::format("{} {}; ", name_of(*claimant), explain_misfit(config, *claimant, principal, channel));
  if (deciding != nullptr)
    return fmt::format("{}{} {}", claim, name_of(*deciding), explain_audience(*(deciding->*key), principal));
  if (claimant == nullptr) return fmt::format("no [[channels]] rule sets {} for this channel", key_name);
  return fmt::format(
      "{}no other [[channels]] rule sets {} for this channel, and a wider one does not apply to it", claim,
      key_name);
}

}  // namespace

std::string explain_ruling(const config::Config& config, const Principal& principal, Action action,
                           std::string_view channel) {
  const bool is_read = action == Action::subscribe;
  if (is_read && matches_any(config.hub.public_channels, channel))
    return "hub.public_channels opens it to anyone";
  const std::string_view name = is_read ? "subscribe" : "publish";
  if (principal.grants) {
    return fmt::format("the token's {} claim is {}, and a token with channel lists goes by those alone", name,
                       json_array_of(is_read ? principal.grants->subscribe : principal.grants->publish));
  }
  std::string reason =
      explain_rules(config, principal,
                    is_read ? &config::ChannelRule::subscribe : &config::ChannelRule::publish, name, channel);
  if (action != Action::track_presence) return reason;
  return fmt::format("{}; {}",
                     explain_rules(config, principal, &config::ChannelRule::presence, "presence", channel),
                     reason);
}

Ruling rule_on(const config::Config& config, const Principal& principal, Action action,
               std::string_view channel) {
  const bool is_read = action == Action::subscribe;
  if (is_read && matches_any(config.hub.public_channels, channel)) return {true};
  if (principal.grants)
    return {matches_any(is_read ? principal.grants->subscribe : principal.grants->publish, channel)};

  Ruling ruling;
  const auto consult = [&](std::optional<config::Audience> config::ChannelRule::* key) {
    const config::ChannelRule* rule = access_rule(config, principal, key, channel).deciding;
    if (rule == nullptr) return;
    const config::Audience& audience = *(rule->*key);
    ruling.is_granted |= is_among(audience, principal);
    if (audience.kind == config::Audience::Kind::sql) ruling.queries.push_back(audience);
  };
  consult(is_read ? &config::ChannelRule::subscribe : &config::ChannelRule::publish);
  if (action == Action::track_presence) consult(&config::ChannelRule::presence);
  return ruling;
}

ConfiguredAccess::ConfiguredAccess(net::Loop& loop, const config::Config& config, RuleQueries* queries)
    : loop_{loop}, config_{config}, queries_{queries} {
  if (queries_ != nullptr) sweeper_.repeat(config.hub.access_recheck);
}

void ConfiguredAccess::check(const PrincipalPtr& principal, Owner owner, Action action,
                             std::string_view channel, Callback<Grant> done) {
  Ruling ruling = rule_on(config_, *principal, action, channel);
  if (ruling.is_granted || ruling.queries.empty() || queries_ == nullptr)
    return loop_.answer(std::move(done), ruling.is_granted ? Grant::lasting : Grant::denied);
  Question question{principal, action, channel};
  const auto granted = granted_until_.find(question);
  if (granted != granted_until_.end() && loop_.now() < granted->second)
    return loop_.answer(std::move(done), Grant::for_now);
  ask_database(std::move(question), owner, std::move(ruling.queries), std::move(done));
}

void ConfiguredAccess::forget_old_grants() {
  absl::erase_if(granted_until_, [now = loop_.now()](const auto& grant) { return grant.second <= now; });
}

void ConfiguredAccess::note_new_rules() {
  ++rules_version_;
  granted_until_.clear();
}

void ConfiguredAccess::ask_database(Question question, Owner owner, std::vector<config::Audience> queries,
                                    Callback<Grant> done) {
  auto identity = sql_identity(*std::get<PrincipalPtr>(question), config_, owner);
  if (!identity) return loop_.answer(std::move(done), Grant::denied);
  RuleQueries::Check check{std::move(*identity), std::get<std::string>(question), std::move(queries)};
  const Instant until = loop_.now() + config_.hub.access_recheck;
  queries_->check_rule(std::move(check), loop_,
                       [this, until, rules = rules_version_, question = std::move(question),
                        done = std::move(done)](Grant grant) mutable {
                         // Grants to subscribe are not cached. A subscription times its own recheck from when
                         // it asked, so its answer must be fresh.
                         if (is_given(grant) && rules == rules_version_ &&
                             std::get<Action>(question) != Action::subscribe &&
                             granted_until_.size() < max_remembered_grants)
                           granted_until_[std::move(question)] = until;
                         done(grant);
                       });
}

}  // namespace fanlight::identity
