#pragma once

#include "protocols/rebase/peer.h"

namespace fanlight::protocols::rebase {

// Tracks a socket's principal: a visitor at first, and then the holder of the last credential that was
// accepted, for as long as that credential passes its rechecks.
class SignIn final : public identity::Client, Pinned {
 public:
  // `follow` runs whenever a new principal is in place.
  SignIn(Peer& peer, Task follow) : peer_{peer}, follow_{std::move(follow)} {}

  // Answers AUTHENTICATE, while the socket's following frames wait. After a refusal the old principal stays.
  void authenticate(const Frame& frame);

  // Returns whether the token is still valid, and closes the socket if it has expired. Timers can be late, so
  // call this before every frame that is served and every row that is sent.
  [[nodiscard]] bool recheck();
  [[nodiscard]] bool has_expired() const { return wall_now() >= expires_; }

  // Runs `serve` with the frame once the database has confirmed the principal, and refuses the frame if it
  // cannot. Most principals need no such recheck, and `serve` then runs at once.
  template <class Serve>
  void confirm(const Frame& frame, Serve serve) {
    if (!is_rechecked_) return serve(frame);
    recheck_credential(frame, std::move(serve));
  }

  [[nodiscard]] bool is_missing() const {
    return principal_->uid.empty() && peer_.config().requires_sign_in();
  }
  [[nodiscard]] const identity::PrincipalPtr& principal() const override { return principal_; }

  // The identity as which the socket reads and writes, or why it has none.
  [[nodiscard]] Result<identity::IdentityPtr, data::DataError> identity() const;

  [[nodiscard]] Summary summary() const override {
    return {peer_.slot().id(), "rebase", peer_.channel_names()};
  }
  void on_changed(identity::PrincipalPtr principal) override;
  void on_ended(identity::TokenError cause) override;

 private:
  void accept(std::string_view request_id, identity::PrincipalPtr principal);
  void recheck_credential(const Frame& frame, Callback<const Frame&> serve);
  void serve_as_rechecked(const Frame& frame, Callback<const Frame&>& serve);
  void refuse(std::string_view request_id, identity::TokenError error, const identity::Grounds& grounds = {});
  void refuse(std::string_view request_id, Refusal refusal, const identity::Grounds& grounds = {});

  Peer& peer_;
  Task follow_;
  identity::PrincipalPtr principal_ = identity::visitor();
  std::chrono::sys_seconds expires_ =
      identity::Principal::no_expiry;  // a copy, which fan-out reaches without a cache miss
  std::unique_ptr<identity::Holdings::Share> place_;
  bool is_rechecked_ = false;
  bool is_sharing_recheck_ = false;  // while serving the frames that arrived during a recheck
  Instant last_recheck_;
  std::optional<identity::TokenError> recheck_failure_;
};

}  // namespace fanlight::protocols::rebase
