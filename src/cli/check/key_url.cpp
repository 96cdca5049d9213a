#include <array>

#include <fmt/core.h>

#include "cli/check/finding.h"
#include "identity/keys/key_fetch.h"

namespace fanlight::cli {
namespace {

constexpr auto known_key_url_failures = std::to_array<KnownFailure>({
    {"jwks_uri", "open it, and set auth.jwks_url to the value of its jwks_uri"},
    {"no signing key",
     "have the provider sign with such a key; for a shared secret, set auth.secret instead"},
    {"certificate", "for a private authority, name its certificate in the variable SSL_CERT_FILE"},
    {"",
     "auth.jwks_url must lead from this machine, with no sign-in, to the provider's JWK set. "
     "It is the jwks_uri in the provider's /.well-known/openid-configuration"},
});

Result<identity::PublicKeys> fetch_keys_and_wait(const std::string& url) {
  net::Loop loop;
  net::HttpClient client{loop};
  Result<identity::PublicKeys> keys;
  client.send(identity::key_set_call(url), [&](const Result<net::HttpAnswer>& answer) {
    keys = identity::read_fetched_keys(answer);
    loop.stop();
  });
  loop.run();
  return keys;
}

}  // namespace

void try_key_url(const config::AuthConfig& config, Findings& findings) {
  if (config.jwks_url.empty()) return;
  const auto keys = fetch_keys_and_wait(config.jwks_url);
  if (!keys) {
    return findings.push_back(
        diagnose("keys", "auth.jwks_url cannot be read: " + keys.error(), known_key_url_failures));
  }
  findings.push_back({.subject = "keys",
                      .message = fmt::format("auth.jwks_url has {} signing key{}", keys->size(),
                                             keys->size() == 1 ? "" : "s")});
  if (!config.audience.empty()) return;
  findings.push_back({Finding::Status::warning, "keys", std::string{identity::missing_audience_warning},
                      "set auth.audience to the value that this application's tokens have there"});
}

}  // namespace fanlight::cli
