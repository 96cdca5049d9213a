#pragma once

#include <optional>
#include <string>

#include "identity/identity_service.h"
#include "identity/tokens/authenticator.h"

namespace fanlight::identity {

// The credential that a caller presents, not yet checked.
struct Credential {
  std::string_view secret;
  Duration leeway{};        // how long after its exp a token is still taken
  bool may_be_key = false;  // an API key or the service key, and not only a token
  std::optional<std::string> impersonates;
};

// Says who a caller is, the same way for every protocol. One for each worker; it answers later, on that
// worker.
//
// Revocations are consulted last, as the answer is given. A connection that enrols with Clients inside the
// callback therefore cannot miss one.
class CredentialChecker : Pinned {
 public:
  CredentialChecker(net::Loop& loop, const config::Config& config, Authenticator& tokens,
                    IdentityService& identity_service)
      : loop_{loop}, config_{config}, tokens_{tokens}, identity_service_{identity_service} {}

  void identify(const Credential& credential, Callback<Verdict> done);

  // Asks the database whether a principal that needs_recheck() is still valid. The answer is the same pointer
  // if nothing has changed.
  void recheck_credential(PrincipalPtr principal, Callback<Verdict> done);

 private:
  void vet(PrincipalPtr principal, Callback<Verdict> done);
  [[nodiscard]] Verdict unless_revoked(PrincipalPtr principal) const;

  net::Loop& loop_;
  const config::Config& config_;
  Authenticator& tokens_;
  IdentityService& identity_service_;
};

inline constexpr TokenError token_revoked{TokenError::Kind::revoked, "the token was revoked"};

}  // namespace fanlight::identity
