#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "base/fairness/owner.h"
#include "base/json/json.h"
#include "base/time.h"

namespace fanlight::identity {

struct Principal;
using PrincipalPtr = std::shared_ptr<const Principal>;

// The extra facts about a principal that does not come from a token: an API key or an impersonation.
struct CredentialDetails : boost::intrusive_ref_counter<CredentialDetails> {
  // These four are set for an API key.
  std::string key_hash;
  std::vector<std::string> scopes;
  std::optional<size_t> rate_limit;
  bool has_owner = false;

  // Set for an impersonation: the caller who is impersonating.
  PrincipalPtr administrator;
};

// Who a caller is, as a verified credential says. Immutable, so threads may share it. Every idle connection
// holds one, so its size matters.
struct Principal {
  enum class Kind : char { token, service_key, api_key, impersonation };

  // A token's own lists of prefix patterns. They replace the channel rules.
  struct Grants {
    using Patterns = absl::InlinedVector<std::string, 1>;

    Patterns subscribe;
    Patterns publish;
  };

  using IssueTime = std::chrono::sys_time<std::chrono::duration<std::uint32_t>>;

  static constexpr std::chrono::sys_seconds no_expiry{std::chrono::seconds{std::int64_t{1} << 52}};

  std::string uid;  // empty if there is no user
  std::vector<std::string> roles;
  std::string claims;  // the token's JSON; only its sid and jti if it reaches neither rules nor tables
  std::optional<Grants> grants;
  boost::intrusive_ptr<const CredentialDetails> details;  // only for an API key or an impersonation
  std::chrono::sys_seconds expires = no_expiry;
  IssueTime stated_issue;  // its iat, or else its nbf; 1970 if the token does not say
  IssueTime issued;        // the same, but never later than when the token was read
  Kind kind = Kind::token;
  bool is_guest = false;
  bool reaches_tables = true;
  bool has_account_roles = false;  // `roles` are the account's, so rules and policies need current_claims()

  [[nodiscard]] Duration time_left(Duration leeway = {}) const { return expires + leeway - wall_now(); }

  [[nodiscard]] bool is_signed_in() const { return !uid.empty() && !is_guest && kind != Kind::api_key; }

  // The application has vouched for nothing: a token that names neither a user nor channels is as public
  // as having none.
  [[nodiscard]] bool is_anonymous() const { return uid.empty() && !grants; }

  // The principal whose credential was presented: the administrator in an impersonation, and otherwise this
  // one. Revocations and limits apply to the bearer.
  [[nodiscard]] const Principal& bearer() const {
    return kind == Kind::impersonation ? *details->administrator : *this;
  }

  // Whose use of the shared budgets this caller's is. One without a user counts as `address`.
  [[nodiscard]] Owner owner(Owner address) const {
    const Principal& shown = bearer();
    if (shown.kind == Kind::service_key) return Owner::backend;
    if (shown.kind == Kind::api_key) return owner_named("key", shown.details->key_hash);
    return shown.uid.empty() ? address : user_owner(shown.uid);
  }
  // A claim that is a string or a number, such as sid or jti. Empty if there is none.
  [[nodiscard]] std::string id_claim(std::string_view name) const;
};

// How far a signer's clock may differ from ours. No protocol takes a token for longer after its exp.
inline constexpr std::chrono::seconds token_leeway = 30s;

// For `sid` it also takes `session_id`, as Supabase calls it.
[[nodiscard]] Json find_id_claim(Json claims, std::string_view name);

// Unix seconds, or null.
[[nodiscard]] std::string expiry_json(std::chrono::sys_seconds expires);

// The caller who has shown no credential.
inline const PrincipalPtr& visitor() {
  static const PrincipalPtr only = std::make_shared<const Principal>();
  return only;
}

}  // namespace fanlight::identity
