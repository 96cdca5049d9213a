#include <fmt/core.h>

#include "protocols/rebase/session.h"
#include "protocols/session/admission.h"
#include "protocols/session/caller_quotas.h"

// How a Session gets its principal, and keeps it valid.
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

// The socket's following frames wait for the answer. After a refusal the old principal stays.
void Session::authenticate(const Frame& frame) {
  const std::string token = frame.payload["token"].as_string().value_or("");
  if (token.empty())
    return send_auth_error(frame.request_id, {"INVALID_INPUT", "payload.token must be a token"});
  const Json other_user = frame.payload["impersonate"];
  const identity::Credential credential = rebase_entry.credential(token, other_user.as_name());
  if (other_user.has_value() && !identity::is_uid(credential.impersonates.value_or("")))
    return send_auth_error(frame.request_id,
                           {"INVALID_INPUT", "payload.impersonate must be a string of 1 to 128 bytes"});
  auto on_answer = [this, token, request_id = std::string{frame.request_id}](identity::Verdict verdict) {
    if (!check_expiry()) return;
    if (!verdict)
      return refuse_credential(request_id, verdict.error(),
                               identity::token_grounds(token, verdict.error(), config().auth));
    if (const auto admitted = rebase_entry.admit(**verdict); !admitted)
      return refuse_credential(request_id, admitted.error());
    accept(request_id, std::move(*verdict));
  };
  services().credentials.identify(credential, connection().awaiting(std::move(on_answer)));
}

void Session::accept(std::string_view request_id, identity::PrincipalPtr principal) {
  const Owner owner = principal->owner(connection().owner());
  if (!place_ || !place_->belongs_to(owner)) {
    auto place = take_socket_place(services(), owner);
    if (!place) {
      refuse({.request_id = request_id}, {place.error().code, place.error().message});
      return close(too_many_sockets);
    }
    place_ = std::move(*place);
  }
  needs_recheck_ = identity::needs_recheck(*principal, config().auth);
  last_recheck_ = now();
  recheck_failure_.reset();
  send(signed_in_frame(request_id, *principal));
  become(std::move(principal));
}

void Session::on_changed(identity::PrincipalPtr principal) {
  if (writes_) writes_->refuse_waiting();
  become(std::move(principal));
}

void Session::become(identity::PrincipalPtr principal) {
  expires_ = principal->expires;
  participant().become(std::move(principal));
  services().clients.enrol(*this);
  if (reads_) reads_->follow_sign_in();
  reschedule();
}

void Session::on_ended(identity::TokenError cause) {
  if (!connection().is_open()) return;
  const Ending ending = ending_for(cause);
  send_auth_error({}, {ending.code, cause.cause});
  close({identity_ended, ending.close_reason});
}

void Session::on_token_expired() {
  on_ended({identity::TokenError::Kind::expired,
            "the token's exp has passed; send AUTHENTICATE with a new one before it does"});
}

bool Session::check_expiry() {
  if (wall_now() < expires_) return true;
  on_token_expired();
  return false;
}

// Serves the frame once the database has confirmed the principal, and refuses it if the database cannot.
void Session::serve_after_recheck(const Frame& frame) {
  const Instant asked_at = now();
  if (is_sharing_recheck_ || (frame.is_for_channel() && asked_at < last_recheck_ + channel_recheck_interval))
    return serve_as_rechecked(frame);
  auto on_verdict = [this, asked_at, asked = principal(), type = frame.type,
                     request_id = std::string{frame.request_id},
                     payload = std::string{frame.payload.raw()}](identity::Verdict verdict) {
    if (!verdict && !verdict.error().is_passing()) return on_ended(verdict.error());
    if (!connection().is_open() || !check_expiry()) return;
    // A failed recheck may have taken long. Count the interval from now, so that it is not repeated at once.
    last_recheck_ = verdict ? asked_at : now();
    recheck_failure_ = verdict ? nullptr : std::make_unique<identity::TokenError>(verdict.error());
    if (verdict && *verdict != asked) on_changed(std::move(*verdict));
    serve_as_rechecked({type, request_id, Json::trusted(payload)});
    is_sharing_recheck_ = true;
    connection().release_input();
    is_sharing_recheck_ = false;
  };
  connection().hold_input();
  services().credentials.recheck_credential(principal(), connection().guarded(std::move(on_verdict)));
}

void Session::serve_as_rechecked(const Frame& frame) {
  if (!recheck_failure_ || only_gives_up(frame)) return serve(frame);
  const data::DataError error = credential_error(*recheck_failure_);
  refuse(frame, {error.code, error.message});
}

Result<identity::IdentityPtr, data::DataError> Session::data_identity() const {
  if (services().data == nullptr)
    return fail_with(data::DataError{data::Fault::not_found, "NOT_FOUND",
                                     "there is no such collection; the server has no database"});
  return data::data_identity(*principal(), config(), connection().owner());
}

// A temporary failure is not sent as AUTH_ERROR, which would make the client give up its token.
void Session::refuse_credential(std::string_view request_id, identity::TokenError error,
                                const identity::Grounds& grounds) {
  const data::DataError refusal = credential_error(error);
  if (error.is_passing()) return refuse({.request_id = request_id}, {refusal.code, refusal.message}, grounds);
  if (error.kind > identity::TokenError::Kind::not_yet_valid)
    return send_auth_error(request_id, {refusal.code, refusal.message}, grounds);
  send_auth_error(request_id, {"INVALID_TOKEN", fmt::format("the token was refused: {}", error.cause)},
                  grounds);
}

void Session::send_auth_error(std::string_view request_id, Refusal refusal,
                              const identity::Grounds& grounds) {
  note(refusal.code, refusal.message, grounds);
  send(auth_error_frame(request_id, refusal));
}

}  // namespace fanlight::protocols::rebase
