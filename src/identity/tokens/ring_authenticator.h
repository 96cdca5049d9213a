#pragma once

#include <absl/container/flat_hash_map.h>

#include "identity/keys/key_ring.h"
#include "identity/tokens/authenticator.h"

namespace fanlight::identity {

// Checks tokens that are signed with a secret at once, and passes those with a public-key signature to the
// KeyRing. It caches the tokens that the ring accepted until the keys change, since an HTTP client sends the
// same token with every request.
class RingAuthenticator final : public Authenticator {
 public:
  RingAuthenticator(net::Loop& loop, KeyRing& ring) : loop_{loop}, ring_{ring} {}

  void authenticate(std::string_view token, Duration leeway, Callback<Answer> done) override;

 private:
  using Accepted = absl::flat_hash_map<std::string, PrincipalPtr>;  // by the token's digest

  void follow_ring();
  void ask_ring(std::string_view token, Duration leeway, Callback<Answer> done);
  [[nodiscard]] PrincipalPtr recall(const std::string& digest);
  void remember(const std::string& digest, const PrincipalPtr& principal);

  net::Loop& loop_;
  KeyRing& ring_;
  std::uint64_t version_ = 0;
  KeySetPtr keys_;
  Accepted recent_;
  Accepted older_;  // dropped when `recent_` is full
  size_t recent_bytes_ = 0;
};

}  // namespace fanlight::identity
