#include <algorithm>
#include <cmath>
#include <utility>

#include "base/channel_name.h"
#include "base/json/json_writer.h"
#include "base/text.h"
#include "identity/tokens/jwt.h"

// What a verified token's claims make of its bearer.
namespace fanlight::identity {
namespace {

using TokenKind = TokenError::Kind;

Principal::IssueTime read_issue_time(Json claims) {
  using Seconds = Principal::IssueTime::duration;
  const Json iat = claims["iat"];
  const auto stated = read_time(iat.has_value() ? iat : claims["nbf"]);
  if (!stated || !std::in_range<Seconds::rep>(stated->time_since_epoch().count())) return {};
  return std::chrono::time_point_cast<Seconds>(*stated);
}

// An issue time in the future would let the token escape revocations, so it is capped at now. One that is
// more than token_leeway ahead is ignored, and the token counts as issued in 1970.
Principal::IssueTime believable_issue_time(Principal::IssueTime stated, WallTime now) {
  if (stated > now + token_leeway) return {};
  return std::min(stated, std::chrono::floor<Principal::IssueTime::duration>(now));
}

// Go writes an empty list as null.
bool has_channel_lists(Json claims) { return claims["subscribe"].exists() || claims["publish"].exists(); }

// Each signer marks a guest in its own way. The last is Firebase's.
bool is_guest_token(Json claims) {
  return claims["isAnonymous"].as_bool().value_or(false) ||
         claims["is_anonymous"].as_bool().value_or(false) ||
         claims["firebase"]["sign_in_provider"].equals("anonymous");
}

std::string revocable_ids(Json claims) {
  const Json sid = find_id_claim(claims, "sid");
  const Json jti = claims["jti"];
  if (!sid.exists() && !jti.exists()) return "";
  return json_object("sid", sid, "jti", jti);
}

// Empty for an absent claim; nothing for one that is not a list of strings.
std::optional<std::vector<std::string>> read_strings(Json claim) {
  if (claim.has_value() && !claim.is(Json::Type::array)) return std::nullopt;
  std::vector<std::string> strings;
  for (const auto& item : claim.children()) {
    auto text = item.value.as_name();
    if (!text) return std::nullopt;
    strings.push_back(std::move(*text));
  }
  return strings;
}

std::vector<std::string> read_roles(Json claim) {
  if (auto only = claim.as_name(); only && !only->empty()) return {std::move(*only)};
  return read_strings(claim).value_or(std::vector<std::string>{});
}

}  // namespace

std::optional<std::chrono::sys_seconds> read_time(Json claim) {
  // Far beyond any real date, yet safe to count in milliseconds.
  constexpr auto bound = static_cast<double>(Principal::no_expiry.time_since_epoch().count() - 1);
  const auto seconds = parse_number<double>(claim.raw());
  if (!seconds) return std::nullopt;
  const auto whole = static_cast<std::int64_t>(std::floor(std::clamp(*seconds, -bound, bound)));
  return std::chrono::sys_seconds{std::chrono::seconds{whole}};
}

Json claim_at(Json parent, std::string_view path) {
  Json found = parent[path];
  for (size_t dot = path.find('.'); dot != std::string_view::npos && !found.exists();
       dot = path.find('.', dot + 1))
    found = claim_at(parent[path.substr(0, dot)], path.substr(dot + 1));
  return found;
}

Result<std::optional<std::string>, TokenError> read_user_claim(Json claims, const config::AuthConfig& config,
                                                               Signer signer) {
  const Json sub = claims["sub"];
  const Json uid = claims["uid"];
  // If both claims are there, `sub` is the user in a token with channel lists, and `uid` in a login token.
  Json user = !uid.has_value() || (sub.has_value() && has_channel_lists(claims)) ? sub : uid;
  if (!config.user_claim.empty()) {
    const Json named = claim_at(claims, config.user_claim);
    // This token is meant for a user. If it were accepted as having none, it could not be revoked.
    if (user.has_value() && !named.has_value())
      return refuse_token(TokenKind::invalid,
                          "it has sub or uid, but not the claim that auth.user_claim names");
    user = named;
  } else if (signer == Signer::provider && sub.has_value() && uid.has_value() && sub.as_id() != uid.as_id()) {
    return refuse_token(TokenKind::invalid,
                        "its sub and uid differ; set auth.user_claim to the one that holds the user");
  }
  auto id = user.as_id();
  if (user.has_value() && !id)
    return refuse_token(TokenKind::malformed,
                        "the user's id must be a string or a number, without half of a UTF-16 pair");
  return id;
}

Verdict read_claims(Json claims, const config::AuthConfig& config, Signer signer, WallTime now,
                    Duration leeway) {
  Principal principal;
  const auto expires = read_time(claims["exp"]);
  if (!expires) return refuse_token(TokenKind::malformed, "exp must be a number of seconds");
  principal.expires = *expires;
  principal.stated_issue = read_issue_time(claims);
  principal.issued = believable_issue_time(principal.stated_issue, now);
  const Json nbf = claims["nbf"];
  const auto starts = read_time(nbf);
  if (nbf.has_value() && !starts)
    return refuse_token(TokenKind::malformed, "nbf must be a number of seconds");

  auto subscribe = read_strings(claims["subscribe"]);
  auto publish = read_strings(claims["publish"]);
  if (!subscribe || !publish)
    return refuse_token(TokenKind::malformed, "subscribe and publish must be lists of strings");
  const bool has_grants = has_channel_lists(claims);

  const auto user = read_user_claim(claims, config, signer);
  if (!user) return fail_with(user.error());
  const std::optional<std::string>& uid = *user;

  // Such an id could not be named in a revocation.
  if (find_id_claim(claims, "sid").has_lone_surrogate() || claims["jti"].has_lone_surrogate())
    return refuse_token(TokenKind::malformed, "its sid or jti has half of a UTF-16 pair");

  if (claims["purpose"].exists())
    return refuse_token(TokenKind::invalid, "a token with a purpose claim signs nobody in");
  if (now >= *expires + leeway) return refuse_token(TokenKind::expired, "its exp has passed");
  if (starts && *starts > now + token_leeway)
    return refuse_token(TokenKind::not_yet_valid, "its nbf has not come yet");
  // Clerk's own libraries count a session as signed out while it has tasks left, such as a second factor.
  if (claims["sts"].equals("pending"))
    return refuse_token(TokenKind::revoked,
                        "the token's sts is pending: its user has not finished signing in");

  if (uid && (uid->empty() || uid->size() > max_uid_size))
    return refuse_token(TokenKind::malformed, "the user's id must have 1 to 128 bytes");
  if (uid && is_reserved_uid(*uid)) return refuse_token(TokenKind::invalid, reserved_uid_cause);
  if (!std::ranges::all_of(*subscribe, is_prefix_pattern) ||
      !std::ranges::all_of(*publish, is_prefix_pattern)) {
    return refuse_token(TokenKind::malformed,
                        "a channel pattern must be a name, a name with a final *, or *");
  }

  principal.uid = uid.value_or("");
  principal.is_guest = is_guest_token(claims);
  if (has_grants)
    principal.grants = {{subscribe->begin(), subscribe->end()}, {publish->begin(), publish->end()}};
  principal.reaches_tables = !has_grants || claims["data"].as_bool().value_or(false);
  if (principal.reaches_tables) {
    principal.claims = claims.raw();
    principal.roles = read_roles(claim_at(claims, config.roles_claim));
  } else {
    principal.claims = revocable_ids(claims);
  }
  return std::make_shared<const Principal>(std::move(principal));
}

}  // namespace fanlight::identity
