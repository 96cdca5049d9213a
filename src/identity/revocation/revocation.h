#pragma once

#include <atomic>
#include <shared_mutex>
#include <string>
#include <tuple>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "base/pinned.h"
#include "identity/principal.h"

namespace fanlight::identity {

// Says that some of one user's tokens are no longer good. API keys and the service key are not tokens.
struct Revocation {
  std::string uid;
  std::string claim;  // "sid", "jti" or "iat"; empty for all that were issued before `issued_before`
  std::string value;  // of that claim
  std::chrono::sys_seconds issued_before;
  std::chrono::sys_seconds until;  // when it may be forgotten, which is token_leeway after its end

  bool operator==(const Revocation&) const = default;
};

// A revocation of the user's tokens that state exactly this time of issue.
[[nodiscard]] Revocation revocation_by_issue_time(std::string uid, std::chrono::sys_seconds stated_issue,
                                                  std::chrono::sys_seconds until);

// The form in which Redis keeps a revocation, and in which nodes send it to each other.
[[nodiscard]] std::string to_json(const Revocation& revocation);
[[nodiscard]] Revocation parse_revocation(std::string_view written);

// The revocations in force, in memory, so that no request waits for them. Any thread may use it.
class RevocationList : Pinned {
 public:
  // Returns false if the list already covered all that the revocation does.
  bool add(const Revocation& revocation);
  void forget_lapsed();

  [[nodiscard]] bool covers(const Principal& principal) const;
  [[nodiscard]] std::vector<Revocation> all() const;
  [[nodiscard]] size_t size() const { return size_; }

  // The longest life among the users' tokens that have been noted. A revocation must last as long.
  void note_life(const Principal& principal);
  [[nodiscard]] std::chrono::seconds longest_life() const { return longest_life_; }

 private:
  struct Span {
    std::chrono::sys_seconds issued_before;
    std::chrono::sys_seconds until;
  };

  mutable std::shared_mutex mutex_;
  absl::flat_hash_map<std::tuple<std::string, std::string, std::string>, Span> spans_;
  std::atomic<size_t> size_ = 0;
  std::atomic<std::chrono::seconds> longest_life_{0s};
};

}  // namespace fanlight::identity
