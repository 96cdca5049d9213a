#include "auth/postdated_tokens.h"

#include <algorithm>

namespace fanlight {
namespace {

// A revocation from before a token's iat may reach this node after it, as when the store has been away.
constexpr auto late_revocation_allowance = 10min;

}  // namespace

bool PostdatedTokens::note(const Principal& principal, WallTime now) {
  const Principal& token = principal.bearer();
  if (token.issued == token.stated_issue || token.uid.empty()) return true;
  const std::pair key{token.uid, std::chrono::sys_seconds{token.stated_issue}};
  const std::lock_guard lock{mutex_};
  if (sightings_.size() >= capacity_ && !sightings_.contains(key)) return false;
  Sighting& sighting = sightings_.try_emplace(key, Sighting{.first = now}).first->second;
  sighting.kept_until = std::max<WallTime>(sighting.kept_until,
                                           std::min(key.second, token.expires) + late_revocation_allowance);
  return true;
}

std::vector<Revocation> PostdatedTokens::missed_by(const Revocation& revocation) const {
  std::vector<Revocation> missed;
  if (!revocation.claim.empty()) return missed;
  const std::lock_guard lock{mutex_};
  for (auto entry = sightings_.lower_bound({revocation.uid, revocation.issued_before});
       entry != sightings_.end() && entry->first.first == revocation.uid; ++entry) {
    if (entry->second.first < revocation.issued_before)
      missed.push_back(revocation_by_issue_time(revocation.uid, entry->first.second, revocation.until));
  }
  return missed;
}

void PostdatedTokens::forget_lapsed(WallTime now) {
  const std::lock_guard lock{mutex_};
  std::erase_if(sightings_, [now](const auto& entry) { return entry.second.kept_until <= now; });
}

}  // namespace fanlight
