#include "protocols/console/tokens.h"

#include <fmt/format.h>

#include "base/text.h"
#include "identity/tokens/token_maker.h"

namespace fanlight::protocols::console {
namespace {

constexpr std::array<std::pair<identity::Action, std::string_view>, 3> actions{
    {{identity::Action::subscribe, "subscribe"},
     {identity::Action::publish, "publish"},
     {identity::Action::track_presence, "presence"}}};

// The state of one check_token() call, once the token has been accepted.
struct Inquiry {
  const config::Config& config;
  identity::Access& access;
  identity::PrincipalPtr principal;
  std::string channel;
  net::HttpReply reply;
  std::vector<std::string> findings;
  bool may_join = false;
};

std::string inquiry_json(const Inquiry& inquiry) {
  const identity::Principal& principal = *inquiry.principal;
  const auto tables = data::data_identity(principal, inquiry.config);
  return fmt::format(R"({{"accepted":true,"user":{},"roles":{},"expires":{},"no_tables":{},"access":[{}]}})",
                     json_string(principal.uid), json_string_array(principal.roles),
                     identity::expiry_json(principal.expires),
                     tables ? "null" : json_string(tables.error().message), fmt::join(inquiry.findings, ","));
}

void go_on_with(const std::shared_ptr<Inquiry>& inquiry) {
  if (inquiry->channel.empty() || inquiry->findings.size() == actions.size())
    return inquiry->reply.send(net::HttpResponse::json(200, inquiry_json(*inquiry)));
  const auto asked = actions.at(inquiry->findings.size());
  inquiry->access.check(
      inquiry->principal, asked.first, inquiry->channel, [inquiry, asked](identity::Grant grant) {
        std::string reason =
            identity::explain_ruling(inquiry->config, *inquiry->principal, asked.first, inquiry->channel);
        inquiry->may_join |= asked.first == identity::Action::subscribe && identity::is_given(grant);
        if (asked.first == identity::Action::track_presence && identity::is_given(grant) &&
            !inquiry->may_join) {
          grant = identity::Grant::denied;
          reason = "only a subscriber has a presence state";
        }
        inquiry->findings.push_back(fmt::format(
            R"({{"action":"{}","allowed":{},"reason":{}}})", asked.second,
            grant == identity::Grant::unknown ? "null" : fmt::to_string(identity::is_given(grant)),
            json_string(reason)));
        go_on_with(inquiry);
      });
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
  reply.send(token ? net::HttpResponse::json(200, fmt::format(R"({{"token":"{}"}})", *token))
                   : net::HttpResponse::text(400, token.error()));
}

void check_token(const Services& services, identity::Access& access, const Form& form,
                 const net::HttpReply& reply) {
  auto on_verdict = [&services, &access, reply, channel = form.text("channel")](identity::Verdict verdict) {
    if (verdict)
      return go_on_with(
          std::make_shared<Inquiry>(Inquiry{services.config, access, *verdict, channel, reply}));
    reply.send(net::HttpResponse::json(
        200, fmt::format(R"({{"accepted":false,"reason":{}}})", json_string(verdict.error().cause))));
  };
  const std::string token = form.text("token");
  if (token.empty()) return on_verdict(identity::visitor());
  services.credentials.identify({.secret = token, .may_be_key = true}, std::move(on_verdict));
}

}  // namespace fanlight::protocols::console
