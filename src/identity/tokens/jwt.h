#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/json/json.h"
#include "config/config.h"
#include "identity/tokens/token.h"

// The steps of checking a token, whoever signed it.
namespace fanlight::identity {

[[nodiscard]] inline auto refuse_token(TokenError::Kind kind, std::string_view cause) {
  return fail_with(TokenError{kind, cause});
}

using Hmac = std::string (*)(std::string_view key, std::string_view bytes);

// The function for HS256, HS384 or HS512. Null for any other name.
[[nodiscard]] Hmac hmac_algorithm(std::string_view name);

// A token taken apart. Nothing in it has been verified, and it points into the token.
struct Jwt {
  [[nodiscard]] static Result<Jwt, TokenError> parse(std::string_view token);

  [[nodiscard]] Json header() const { return Json::trusted(header_text); }
  [[nodiscard]] Json claims() const { return Json::trusted(claims_text); }

  // Empty if the header names none.
  [[nodiscard]] std::string algorithm() const { return header()["alg"].as_string().value_or(""); }

  [[nodiscard]] bool is_signed_with(Hmac hmac, std::string_view secret) const;

  std::string header_text;
  std::string claims_text;
  std::string_view signed_part;
  std::string_view signature;  // in base64url
};

// If `issuer` is empty, any issuer passes. If `audience` is empty, only a token without aud, azp and
// client_id passes.
[[nodiscard]] Result<void, TokenError> check_issuer(Json claims, std::string_view issuer);
[[nodiscard]] Result<void, TokenError> check_audience(Json claims, std::span<const std::string> audience);

// Finds a claim by a path such as `app_metadata.roles`, in which dots lead into nested objects. Names may
// hold dots themselves, as a URL does, so the whole path is tried first.
[[nodiscard]] Json claim_at(Json parent, std::string_view path);

// A claim such as exp, rounded down to whole seconds. Nothing if it is not a number.
[[nodiscard]] std::optional<std::chrono::sys_seconds> read_time(Json claim);

// Who signed a token. In the application's own tokens, the claim `uid` is the user. In a provider's, it may
// mean anything.
enum class Signer : char { application, provider };

// Nothing for a token that names no user. It does not check the id itself.
[[nodiscard]] Result<std::optional<std::string>, TokenError> read_user_claim(Json claims,
                                                                             const config::AuthConfig& config,
                                                                             Signer signer);

// For claims whose signature is good. `leeway` is how long after its `exp` a token is still taken.
[[nodiscard]] Verdict read_claims(Json claims, const config::AuthConfig& config, Signer signer, WallTime now,
                                  Duration leeway);

}  // namespace fanlight::identity
