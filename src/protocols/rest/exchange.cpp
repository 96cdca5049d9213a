#include "protocols/rest/exchange.h"

#include "base/json/json_writer.h"
#include "net/http/origin.h"
#include "protocols/session/admission.h"
#include "protocols/session/entry_rules.h"

namespace fanlight::protocols::rest {

std::string error_body(const data::DataError& error) {
  const JsonText fields = json_object("message", error.message, "code", error.code, "details",
                                      only_if(!error.details.empty(), raw_json(error.details)));
  return json_object("error", fields);
}

Exchange::Exchange(const Services& services, const net::HttpRequest& request, net::HttpReply reply)
    : services_{&services}, reply_{std::move(reply)}, grounds_{request.method + ' ' + request.path} {
  const auto origin = request.header("Origin");
  if (origin && net::is_origin_allowed(request, services.config.server.allowed_origins)) origin_ = *origin;
  if (request.method == "GET" && sse::accepts_events(request))
    asker_.emplace(request, services.config.server);
}

// Only a stream takes cookies, so nothing else sends Access-Control-Allow-Credentials.
net::HttpResponse Exchange::with_cors(net::HttpResponse response) const {
  if (asker_) return asker_->with_cors(std::move(response));
  response.headers.push_back({"Vary", "Origin"});
  if (!origin_.empty()) {
    response.headers.push_back({"Access-Control-Allow-Origin", origin_});
    response.headers.push_back({"Access-Control-Expose-Headers", "ETag"});
  }
  return response;
}

void Exchange::send(net::HttpResponse response) const { reply_.send(with_cors(std::move(response))); }

void Exchange::refuse(const data::DataError& error) const { reply_.send(noted(error)); }

net::HttpResponse Exchange::refusal(const data::DataError& error) const {
  const int status = http_status(error);
  if (asker_ && (status == 429 || status == 503)) return asker_->refusal(503, error.message);
  net::HttpResponse response = net::HttpResponse::json(status, error_body(error));
  if (status == 401) response.headers.push_back({"WWW-Authenticate", "Bearer"});
  return with_cors(std::move(response));
}

net::HttpResponse Exchange::noted(const data::DataError& error) const {
  identity::note_refusal("rest", error.code, error.message, {}, grounds_);
  return refusal(error);
}

void Exchange::answer_preflight(const net::HttpRequest& request) const {
  if (origin_.empty() && request.header("Origin")) {
    return refuse({data::Fault::forbidden, "FORBIDDEN", foreign_origin_cause});
  }
  // Allow whatever headers are asked for: tracing libraries add their own, and unknown headers have no
  // effect.
  const std::string_view headers = request.header("Access-Control-Request-Headers").value_or("Authorization");
  send(net::HttpResponse{.status = 204}
           .with("Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, PATCH, DELETE")
           .with("Access-Control-Allow-Headers", std::string{headers})
           .with("Access-Control-Max-Age", "7200"));
}

void Exchange::authenticate(const net::HttpRequest& request, ScopeCheck check,
                            Callback<Exchange, identity::IdentityPtr> proceed) && {
  const auto other_user = request.header("x-rebase-impersonate");
  if (other_user && !identity::is_uid(*other_user))
    return refuse({data::Fault::bad_request, "BAD_REQUEST",
                   "x-rebase-impersonate must be a user's id, of 1 to 128 bytes"});
  const Result<sse::ShownToken> token =
      asker_ ? sse::find_token(request, *asker_, services_->config.sse)
             : sse::ShownToken{std::string{request.bearer_token().value_or("")}};
  if (!token) return refuse({data::Fault::forbidden, "FORBIDDEN", token.error()});
  if (token->text.empty()) {
    if (!other_user && !request.header("Authorization"))
      return std::move(*this).proceed_as(identity::visitor(), check, proceed);
    return refuse({data::Fault::unauthenticated, "UNAUTHORIZED",
                   "the Authorization header must be Bearer and a token"});
  }
  identity::Credential credential =
      rest_entry.credential(token->text, std::optional<std::string>{other_user});
  if (token->place != sse::ShownToken::Place::header) credential.may_be_key = false;
  identity::CredentialChecker& credentials = services_->credentials;
  credentials.identify(credential, [self = std::move(*this), check = std::move(check), shown = *token,
                                    proceed = std::move(proceed)](identity::Verdict verdict) mutable {
    const config::Config& config = self.services_->config;
    if (!verdict) {
      identity::Grounds grounds = identity::token_grounds(shown.text, verdict.error(), config.auth);
      grounds.subject = std::move(self.grounds_.subject);
      self.grounds_ = std::move(grounds);
      return self.refuse(credential_error(verdict.error()));
    }
    self.grounds_.user = (*verdict)->uid;
    if (const auto checked = sse::check_token_life(shown, (*verdict)->bearer(), config.sse); !checked)
      return self.refuse({data::Fault::unauthenticated, "UNAUTHORIZED", checked.error()});
    std::move(self).proceed_as(std::move(*verdict), check, proceed);
  });
}

void Exchange::proceed_as(identity::PrincipalPtr sender, ScopeCheck& check,
                          Callback<Exchange, identity::IdentityPtr>& proceed) && {
  principal_ = std::move(sender);
  const identity::Principal& principal = *principal_;
  const Owner owner =
      principal.owner(principal.uid.empty() ? visitor_owner(reply_.client_address()) : Owner{});
  reply_.set_owner(owner);
  auto identity = data::data_identity(principal, services_->config, owner);
  if (!identity) return refuse(identity.error());
  if (const auto allowed = check(principal); !allowed) return refuse(allowed.error());
  if (const auto charged = services_->quotas.data_rate.charge(principal, owner, services_->loop().now());
      !charged) {
    return reply_.send(noted(rate_error(charged.error()))
                           .with("Retry-After", std::to_string(charged.error().retry_after.count())));
  }
  proceed(std::move(*this), std::move(*identity));
}

}  // namespace fanlight::protocols::rest
