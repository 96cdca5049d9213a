#include "identity/access/impersonation.h"

#include <algorithm>

namespace fanlight::identity {

PrincipalPtr impersonation(PrincipalPtr administrator, std::string uid) {
  const boost::intrusive_ptr details{new CredentialDetails};
  details->administrator = std::move(administrator);
  return std::make_shared<const Principal>(Principal{.uid = std::move(uid),
                                                     .details = details,
                                                     .expires = details->administrator->expires,
                                                     .kind = Principal::Kind::impersonation});
}

Result<void, TokenError> check_impersonator(const Principal& administrator,
                                            const config::AuthConfig& config) {
  if (administrator.kind == Principal::Kind::service_key) return {};
  // A token with channel lists gets those and nothing more.
  if (administrator.is_signed_in() && !administrator.grants && !config.impersonator_role.empty() &&
      std::ranges::count(administrator.roles, config.impersonator_role) > 0)
    return {};
  return fail_with(TokenError{TokenError::Kind::forbidden,
                              "only the service key and users with auth.impersonator_role may impersonate"});
}

}  // namespace fanlight::identity
