#include "protocols/rebase/sign_in.h"

#include <fmt/core.h>

#include "protocols/session/admission.h"

namespace fanlight::protocols::rebase {
namespace {

constexpr std::uint16_t identity_ended = 4001;
constexpr net::CloseReason too_many_sockets{4002, "too_many_sockets"};

// How long channel frames reuse the result of one recheck.
constexpr auto channel_recheck_interval = 1s;

struct Ending {
  std::string_view code;
  std::string_view close_reason;
};

Ending ending_for(identity::TokenError cause) {
  using enum identity::TokenError::Kind;
  if (cause.kind == expired) return {"TOKEN_EXPIRED", "token_expired"};
  if (cause.kind == disabled) return {"ACCOUNT_DISABLED", "account_disabled"};
  if (cause.kind == disconnected || cause.kind == forbidden) return {"SESSION_ENDED", "session_ended"};
  return {"SESSION_REVOKED", "session_revoked"};
}

bool only_gives_up(const Frame& frame) {
  using enum Frame::Type;
  return frame.type == unsubscribe || frame.type == leave_channel || frame.type == presence_untrack;
}

}  // namespace

void SignIn::authenticate(const Frame& frame) {
  const std::string token = frame.payload["token"].as_string().value_or("");
  if (token.empty())
    return refuse(frame.request_id, Refusal{"INVALID_INPUT", "payload.token must be a token"});
  const Json other_user = frame.payload["impersonate"];
  const identity::Credential credential{
      .secret = token, .may_be_key = true, .impersonates = other_user.as_string()};
  if (other_user.has_value() && !identity::is_uid(credential.impersonates.value_or("")))
    return refuse(frame.request_id,
                  Refusal{"INVALID_INPUT", "payload.impersonate must be a string of 1 to 128 bytes"});
  auto on_answer = [this, token, request_id = std::string{frame.request_id}](identity::Verdict verdict) {
    if (!recheck()) return;
    if (!verdict)
      return refuse(request_id, verdict.error(),
                    identity::token_grounds(token, verdict.error(), peer_.config().auth));
    if ((*verdict)->uid.empty())
      return refuse(request_id,
                    identity::TokenError{identity::TokenError::Kind::invalid,
                                         "it names no user in sub or uid, or in auth.user_claim"});
    accept(request_id, std::move(*verdict));
  };
  peer_.services().credentials.identify(credential, peer_.connection().awaiting(std::move(on_answer)));
}

void SignIn::accept(std::string_view request_id, identity::PrincipalPtr principal) {
  const auto limit = peer_.config().rebase.max_sockets_per_user;
  if (limit && !(place_ && place_->belongs_to(*principal)))
    place_ = peer_.services().quotas.sockets.take(*principal, {}, 1, *limit);
  if (limit && !place_) {
    peer_.refuse({.request_id = request_id},
                 {"TOO_MANY_SOCKETS",
                  fmt::format("a user may have {} sockets (rebase.max_sockets_per_user)", *limit)});
    return peer_.close(too_many_sockets);
  }
  is_rechecked_ = identity::needs_recheck(*principal, peer_.config().auth);
  last_recheck_ = monotonic_now();
  recheck_failure_.reset();
  peer_.send(signed_in_frame(request_id, *principal));
  on_changed(std::move(principal));
}

void SignIn::on_changed(identity::PrincipalPtr principal) {
  principal_ = std::move(principal);
  expires_ = principal_->expires;
  peer_.services().clients.enrol(*this);
  follow_();
}

void SignIn::on_ended(identity::TokenError cause) {
  if (!peer_.connection().is_open()) return;
  const Ending ending = ending_for(cause);
  refuse({}, Refusal{ending.code, cause.cause});
  peer_.close({identity_ended, ending.close_reason});
}

bool SignIn::recheck() {
  if (!has_expired()) return true;
  on_ended({identity::TokenError::Kind::expired,
            "the token's exp has passed; send AUTHENTICATE with a new one before it does"});
  return false;
}

void SignIn::recheck_credential(const Frame& frame, Callback<const Frame&> serve) {
  const Instant now = monotonic_now();
  if (is_sharing_recheck_ || (frame.is_for_channel() && now < last_recheck_ + channel_recheck_interval))
    return serve_as_rechecked(frame, serve);
  auto on_verdict = [this, now, asked = principal_, type = frame.type,
                     request_id = std::string{frame.request_id}, payload = std::string{frame.payload.raw()},
                     serve = std::move(serve)](identity::Verdict verdict) mutable {
    if (!verdict && !verdict.error().is_passing()) return on_ended(verdict.error());
    if (!peer_.connection().is_open() || !recheck()) return;
    // A failed recheck may have taken long. Count the interval from now, so that it is not repeated at once.
    last_recheck_ = verdict ? now : monotonic_now();
    recheck_failure_ = verdict ? std::nullopt : std::optional{verdict.error()};
    if (verdict && *verdict != asked) on_changed(std::move(*verdict));
    serve_as_rechecked({type, request_id, Json::trusted(payload)}, serve);
    is_sharing_recheck_ = true;
    peer_.connection().release_input();
    is_sharing_recheck_ = false;
  };
  peer_.connection().hold_input();
  peer_.services().credentials.recheck_credential(principal_,
                                                  peer_.connection().guarded(std::move(on_verdict)));
}

void SignIn::serve_as_rechecked(const Frame& frame, Callback<const Frame&>& serve) {
  if (!recheck_failure_ || only_gives_up(frame)) return serve(frame);
  const data::DataError error = credential_error(*recheck_failure_);
  peer_.refuse(frame, {error.code, error.message});
}

Result<identity::IdentityPtr, data::DataError> SignIn::identity() const {
  if (peer_.services().data == nullptr)
    return fail_with(
        data::DataError{404, "NOT_FOUND", "there is no such collection; the server has no database"});
  return data::data_identity(*principal_, peer_.config());
}

// A temporary failure is not sent as AUTH_ERROR, which would make the client give up its token.
void SignIn::refuse(std::string_view request_id, identity::TokenError error,
                    const identity::Grounds& grounds) {
  const data::DataError refusal = credential_error(error);
  if (error.is_passing())
    return peer_.refuse({.request_id = request_id}, {refusal.code, refusal.message}, grounds);
  if (error.kind > identity::TokenError::Kind::not_yet_valid)
    return refuse(request_id, Refusal{refusal.code, refusal.message}, grounds);
  refuse(request_id, Refusal{"INVALID_TOKEN", fmt::format("the token was refused: {}", error.cause)},
         grounds);
}

void SignIn::refuse(std::string_view request_id, Refusal refusal, const identity::Grounds& grounds) {
  peer_.note(refusal, grounds);
  peer_.send(auth_error_frame(request_id, refusal));
}

}  // namespace fanlight::protocols::rebase
