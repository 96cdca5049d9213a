#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "identity/principal.h"
#include "identity/tokens/user_id.h"

// JSON Web Tokens, and what may be wrong with a credential.
namespace fanlight::identity {

// Why a credential is not, or no longer, accepted.
struct TokenError {
  enum class Kind : char {
    not_enabled,
    malformed,
    invalid,
    expired,
    not_yet_valid,
    revoked,  // or signed out, or the account is gone
    disabled,
    forbidden,      // the impersonation is not allowed
    disconnected,   // the credential is still good
    unavailable,    // the revocations or the API keys cannot be read
    lookup_failed,  // auth.account_query gave no answer
    unverifiable,   // the provider's keys cannot be had now, or too many tokens wait
  };

  Kind kind;
  std::string_view cause;  // never quotes the token

  // Whether the failure is temporary: nothing is known against the credential, and the client may try it
  // again.
  [[nodiscard]] bool is_passing() const { return kind >= Kind::unavailable; }
};

using Verdict = Result<PrincipalPtr, TokenError>;

// What auth.account_query says with signed_out.
inline constexpr TokenError session_signed_out{TokenError::Kind::revoked, "the session was signed out"};

// Makes a token with these claims, signed with HS256.
[[nodiscard]] std::string sign_token(std::string_view claims_json, std::string_view secret);

}  // namespace fanlight::identity
