#include "identity/revocation/revocation.h"

#include <algorithm>
#include <mutex>

#include "base/json/json_writer.h"

namespace fanlight::identity {
namespace {

std::string issue_time_value(std::chrono::sys_seconds time) {
  return std::to_string(time.time_since_epoch().count());
}

}  // namespace

Revocation revocation_by_issue_time(std::string uid, std::chrono::sys_seconds stated_issue,
                                    std::chrono::sys_seconds until) {
  return {.uid = std::move(uid), .claim = "iat", .value = issue_time_value(stated_issue), .until = until};
}

std::string to_json(const Revocation& revocation) {
  return json_object("uid", revocation.uid, "claim", revocation.claim, "value", revocation.value,
                     "issued_before", revocation.issued_before.time_since_epoch().count(), "until",
                     revocation.until.time_since_epoch().count());
}

Revocation parse_revocation(std::string_view written) {
  const Json json = Json::parse(written).value_or(Json{});
  const auto text = [json](std::string_view key) { return json[key].as_string().value_or(""); };
  const auto time = [json](std::string_view key) {
    return std::chrono::sys_seconds{std::chrono::seconds{json[key].as_int().value_or(0)}};
  };
  return {text("uid"), text("claim"), text("value"), time("issued_before"), time("until")};
}

bool RevocationList::add(const Revocation& revocation) {
  const std::unique_lock lock{mutex_};
  Span& span = spans_[{revocation.uid, revocation.claim, revocation.value}];
  const bool is_news = revocation.issued_before > span.issued_before || revocation.until > span.until;
  span = {std::max(span.issued_before, revocation.issued_before), std::max(span.until, revocation.until)};
  size_ = spans_.size();
  return is_news;
}

std::vector<Revocation> RevocationList::all() const {
  const std::shared_lock lock{mutex_};
  std::vector<Revocation> in_force;
  for (const WallTime now = wall_now(); const auto& [key, span] : spans_) {
    const auto& [uid, claim, value] = key;
    if (span.until > now) in_force.push_back({uid, claim, value, span.issued_before, span.until});
  }
  return in_force;
}

void RevocationList::forget_lapsed() {
  const std::unique_lock lock{mutex_};
  absl::erase_if(spans_, [now = wall_now()](const auto& entry) { return entry.second.until <= now; });
  size_ = spans_.size();
}

void RevocationList::note_life(const Principal& principal) {
  const Principal& token = principal.bearer();
  if (token.kind != Principal::Kind::token || token.uid.empty()) return;
  const std::chrono::seconds life = token.issued == Principal::IssueTime{}
                                        ? std::chrono::ceil<std::chrono::seconds>(token.time_left())
                                        : token.expires - std::chrono::sys_seconds{token.issued};
  for (auto known = longest_life(); known < life;) {
    if (longest_life_.compare_exchange_weak(known, life)) return;
  }
}

bool RevocationList::covers(const Principal& principal) const {
  const Principal& token = principal.bearer();
  if (size_ == 0 || token.kind != Principal::Kind::token) return false;
  // `until` is token_leeway after the revocation's real end. In between, the revocation applies only to
  // expired tokens, which a protocol may still accept within its leeway.
  const WallTime now = wall_now() + (token.time_left() > 0ms ? token_leeway : 0s);
  const auto is_revoked_by = [&](const std::string& claim, const std::string& value) {
    const std::tuple key{token.uid, claim, value};
    const std::shared_lock lock{mutex_};
    const auto found = spans_.find(key);
    return found != spans_.end() && now < found->second.until &&
           (!claim.empty() || token.issued < found->second.issued_before);
  };
  return is_revoked_by("", "") || is_revoked_by("sid", token.id_claim("sid")) ||
         is_revoked_by("jti", token.id_claim("jti")) ||
         is_revoked_by("iat", issue_time_value(token.stated_issue));
}

}  // namespace fanlight::identity
