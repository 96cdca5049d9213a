#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "identity/revocation/revocation.h"
#include "identity/tokens/token.h"

namespace fanlight::identity {

// Remembers the tokens that were shown before the time of their iat, as when a signer's clock runs ahead.
// Revoking a user covers what was issued up to then, so such a token would pass for a new one a little later.
// It therefore gets a revocation of its own. Any thread may use it.
class PostdatedTokens : Pinned {
 public:
  explicit PostdatedTokens(size_t capacity = 1'000'000) : capacity_{capacity} {}

  // Call it for each credential, before revocations and accounts are consulted. A postdated token comes back
  // as issued no later than when it was first shown. It is refused if there is no room to remember it.
  [[nodiscard]] Verdict date(PrincipalPtr shown, WallTime now);

  // A revocation for each token that was shown before `revocation`, but claims to be newer than it.
  [[nodiscard]] std::vector<Revocation> missed_by(const Revocation& revocation) const;

  void forget_lapsed(WallTime now);

 private:
  struct Sighting {
    WallTime first;
    WallTime kept_until;
  };

  const size_t capacity_;
  std::atomic<bool> is_empty_ = true;  // lets an ordinary token skip the lock
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, std::chrono::sys_seconds>, Sighting> sightings_;  // by user and iat
};

// Makes a sign-out by auth.account_query last, on all nodes, for a postdated token. The query would take it
// for a newer one once its first sighting is forgotten. Nothing for any other credential or verdict.
[[nodiscard]] std::optional<Revocation> lasting_sign_out(const Principal& principal, const Verdict& verdict,
                                                         WallTime now);

}  // namespace fanlight::identity
