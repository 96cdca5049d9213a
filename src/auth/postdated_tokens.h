#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "auth/revocation.h"

namespace fanlight {

// Remembers the tokens that were shown before the time of their iat, as when a signer's clock runs ahead.
// Revoking a user covers what was issued up to then, so such a token would pass for a new one a little later.
// It therefore gets a revocation of its own. Any thread may use it.
class PostdatedTokens : Pinned {
 public:
  explicit PostdatedTokens(size_t capacity = 1'000'000) : capacity_{capacity} {}

  // Call it for each credential, before the revocations are consulted. False if the token is postdated and
  // there is no room for it; it must then be refused.
  [[nodiscard]] bool note(const Principal& principal, WallTime now);

  // A revocation for each token that was shown before `revocation`, but claims to be newer than it.
  [[nodiscard]] std::vector<Revocation> missed_by(const Revocation& revocation) const;

  void forget_lapsed(WallTime now);

 private:
  struct Sighting {
    WallTime first;
    WallTime kept_until;
  };

  const size_t capacity_;
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, std::chrono::sys_seconds>, Sighting> sightings_;  // by user and iat
};

}  // namespace fanlight
