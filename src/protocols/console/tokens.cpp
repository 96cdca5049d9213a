#include "protocols/console/tokens.h"

#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "identity/tokens/token_maker.h"
#include "protocols/session/entry_rules.h"
#include "protocols/sse/request.h"

namespace fanlight::protocols::console {
namespace {

// A protocol that takes tokens, and what it offers.
struct TokenProtocol {
  std::string_view name;
  EntryRules entry;
  std::string_view off_by;  // the setting that has turned it off, if one has
  std::vector<identity::Action> actions;
  bool has_tables = false;
  bool has_streams = false;  // whose token may stand in the URL
};

std::vector<TokenProtocol> token_protocols(const config::Config& config) {
  using enum identity::Action;
  return {{"rebase",
           rebase_entry,
           config.rebase.enabled ? "" : "rebase.enabled",
           {subscribe, publish, track_presence},
           true},
          {"realweb", realweb_entry, config.realweb.enabled ? "" : "realweb.enabled", {subscribe, publish}},
          {"sse", sse_entry, config.sse.enabled ? "" : "sse.enabled", {subscribe}, false, true},
          {"rest", rest_entry, "", {}, true, true}};
}

struct Finding {
  std::optional<bool> is_allowed;  // nothing if it cannot be told now
  std::string reason;

  [[nodiscard]] JsonText json() const { return json_object("allowed", is_allowed, "reason", reason); }
};

std::string_view action_name(identity::Action action) {
  if (action == identity::Action::track_presence) return "presence";
  return action == identity::Action::subscribe ? "subscribe" : "publish";
}

Finding judge_entry(const TokenProtocol& protocol, const identity::Verdict& verdict, bool is_visitor,
                    const config::Config& config) {
  if (!protocol.off_by.empty()) return {false, fmt::format("{} is false", protocol.off_by)};
  if (!verdict) {
    const identity::TokenError& error = verdict.error();
    return {error.is_passing() ? std::nullopt : std::optional{false}, std::string{error.cause}};
  }
  if (is_visitor) {
    if (!protocol.entry.must_sign_in(**verdict, config)) return {true, ""};
    return {false, "a visitor must sign in first"};
  }
  const auto admitted = protocol.entry.admit(**verdict);
  if (!admitted) return {false, std::string{admitted.error().cause}};
  if (!protocol.has_streams) return {true, ""};
  const auto fits_url = sse::check_token_life({.place = sse::ShownToken::Place::url}, **verdict, config.sse);
  return {true, fits_url ? "" : fits_url.error()};
}

Finding judge_tables(const Services& services, const identity::Principal& principal) {
  if (services.data == nullptr) return {false, "the server has no database"};
  const auto identity = data::data_identity(principal, services.config);
  if (!identity) return {false, identity.error().message};
  if (principal.kind != identity::Principal::Kind::api_key)
    return {true, "as the tables' grants and policies allow"};
  const std::vector<std::string>& scopes = principal.details->scopes;
  return {!scopes.empty(), fmt::format("as the tables' grants and policies allow, within the key's scopes {}",
                                       json_array_of(scopes))};
}

Async<Finding> judge_action(const config::Config& config, identity::Access& access, EntryRules entry,
                            identity::PrincipalPtr principal, identity::Action action, std::string channel) {
  Finding finding{false, ""};
  if (const auto has_channels = check_has_channels(*principal); !has_channels) {
    finding.reason = has_channels.error().message;
  } else if (!entry.is_channel(channel)) {
    finding.reason = fmt::format("a channel's name must be {}", entry.channel_rule);
  } else {
    Pending<identity::Grant> checked;
    access.check(principal, Owner::backend, action, channel, checked.callback());
    const identity::Grant grant = co_await checked;
    finding.is_allowed = identity::is_given(grant);
    finding.reason = identity::explain_ruling(config, *principal, action, channel);
    if (grant == identity::Grant::unknown) finding = {std::nullopt, "the database did not answer"};
  }
  co_return finding;
}

// The findings of one protocol, by action. It has only `connect` if that is not allowed.
Async<JsonText> judge_in_protocol(const Services& services, identity::Access& access,
                                  const TokenProtocol& protocol, identity::Verdict verdict, bool is_visitor,
                                  std::string channel) {
  const Finding entry = judge_entry(protocol, verdict, is_visitor, services.config);
  JsonText findings = json_object("connect", entry.json());
  if (entry.is_allowed != true) co_return findings;
  if (protocol.has_tables) findings.add("tables", judge_tables(services, **verdict).json());
  if (channel.empty()) co_return findings;
  std::optional<bool> may_join;
  for (const identity::Action action : protocol.actions) {
    Finding finding =
        co_await judge_action(services.config, access, protocol.entry, *verdict, action, channel);
    if (action == identity::Action::subscribe) may_join = finding.is_allowed;
    if (action == identity::Action::track_presence && finding.is_allowed == true && may_join != true)
      finding = {may_join, "only a subscriber has a presence state"};
    findings.add(action_name(action), finding.json());
  }
  co_return findings;
}

Async<JsonText> judge_token(const Services& services, identity::Access& access, std::string token,
                            std::string channel) {
  JsonText findings = json_object();
  JsonText bearer{"null"};
  const std::vector<TokenProtocol> protocols = token_protocols(services.config);
  for (const TokenProtocol& protocol : protocols) {
    identity::Verdict verdict = identity::visitor();
    if (!token.empty()) {
      Pending<identity::Verdict> identified;
      services.credentials.identify(protocol.entry.credential(token), identified.callback());
      verdict = co_await identified;
    }
    if (verdict) {
      const identity::Principal& principal = **verdict;
      bearer = json_object("user", principal.uid, "roles", principal.roles, "expires",
                           raw_json(identity::expiry_json(principal.expires)));
    }
    const JsonText found =
        co_await judge_in_protocol(services, access, protocol, verdict, token.empty(), channel);
    findings.add(protocol.name, found);
  }
  co_return json_object("bearer", bearer, "findings", findings);
}

Result<std::string> token_for(const config::AuthConfig& config, const Form& form) {
  const std::chrono::seconds ttl{form["seconds"].as_int().value_or(0)};
  if (ttl < 1s || ttl > 3650 * 24h) return fail("a token must be valid for 1 second to 10 years");
  return form.object_text("claims").and_then([&](std::string claims) {
    return identity::issue_token(config, {form.text("user"), form.list("roles"), form.list("subscribe"),
                                          form.list("publish"), ttl, std::move(claims)});
  });
}

}  // namespace

void make_token(const Services& services, const Form& form, const net::HttpReply& reply) {
  const auto token = token_for(services.config.auth, form);
  reply.send(token ? net::HttpResponse::json(200, json_object("token", *token))
                   : net::HttpResponse::text(400, token.error()));
}

Async<> check_token(const Services& services, identity::Access& access, std::string token,
                    std::string channel, net::HttpReply reply) {
  JsonText report = co_await judge_token(services, access, std::move(token), std::move(channel));
  reply.send(net::HttpResponse::json(200, std::move(report)));
}

}  // namespace fanlight::protocols::console
