#pragma once

#include "identity/keys/public_key.h"
#include "net/http/http_client.h"

// How auth.jwks_url is asked, and what its answer means.
namespace fanlight::identity {

inline constexpr std::string_view missing_audience_warning =
    "auth.audience is not set, so a provider's token with an aud, azp or client_id is refused";

[[nodiscard]] net::HttpCall key_set_call(const std::string& url);
[[nodiscard]] Result<PublicKeys> read_fetched_keys(const Result<net::HttpAnswer>& answer);

}  // namespace fanlight::identity
