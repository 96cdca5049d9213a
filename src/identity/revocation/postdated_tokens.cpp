#include "identity/revocation/postdated_tokens.h"

#include <algorithm>

#include "config/config.h"

namespace fanlight::identity {
namespace {

// A revocation that was made before a token's iat may reach this node only after that time, for example when
// the store has been unavailable. So the token is remembered for this much longer.
constexpr auto late_revocation_allowance = 10min;

constexpr TokenError too_many_postdated{
    TokenError::Kind::unverifiable,
    "too many tokens have an iat that has not come yet; set their signer's clock"};

}  // namespace

Verdict PostdatedTokens::date(PrincipalPtr shown, WallTime now) {
  const bool is_ahead = shown->issued < shown->stated_issue;
  if ((!is_ahead && is_empty_) || shown->uid.empty()) return shown;
  const std::pair key{shown->uid, std::chrono::sys_seconds{shown->stated_issue}};
  const std::lock_guard lock{mutex_};
  if (!sightings_.contains(key)) {
    if (!is_ahead) return shown;
    if (sightings_.size() >= capacity_) return fail_with(too_many_postdated);
  }
  Sighting& sighting = sightings_.try_emplace(key, Sighting{.first = now}).first->second;
  is_empty_ = false;
  sighting.kept_until = std::max<WallTime>(sighting.kept_until,
                                           std::min(key.second, shown->expires) + late_revocation_allowance);
  const auto first_shown = std::chrono::floor<Principal::IssueTime::duration>(sighting.first);
  if (shown->issued <= first_shown) return shown;
  Principal dated = *shown;
  dated.issued = first_shown;
  return std::make_shared<const Principal>(std::move(dated));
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
  is_empty_ = sightings_.empty();
}

std::optional<Revocation> lasting_sign_out(const Principal& principal, const Verdict& verdict, WallTime now) {
  const Principal& token = principal.bearer();
  // A token whose iat is too far ahead to be believed counts as old for now, though it may be new.
  const bool is_postdated = token.issued != Principal::IssueTime{} && token.issued < token.stated_issue;
  if (!is_postdated || verdict || verdict.error().cause != session_signed_out.cause) return std::nullopt;
  const auto end = std::min(token.expires, std::chrono::ceil<std::chrono::seconds>(now) + config::century);
  return revocation_by_issue_time(token.uid, token.stated_issue, end + token_leeway + 1s);
}

}  // namespace fanlight::identity
