#include "identity/clients/refusals.h"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include <absl/hash/hash.h>
#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "base/monitoring/metrics.h"
#include "base/text.h"
#include "identity/tokens/jwt.h"

namespace fanlight::identity {
namespace {

// How many refusals are kept for each code, so that a flood of one kind does not push out the others.
constexpr size_t refusals_kept = 100;
constexpr size_t refusals_listed = 200;
constexpr size_t longest_refusal_field = 2000;

std::string refusal_field(std::string_view text) {
  if (text.size() <= longest_refusal_field) return std::string{text};
  return fmt::format("{}… ({} bytes in all)", text.substr(0, longest_refusal_field), text.size());
}

// The same refusal again is only counted.
struct JournalEntry {
  size_t fingerprint = 0;
  std::string_view protocol;
  std::string code;
  std::string user;
  std::string claimed;
  std::string subject;
  std::string reason;
  std::optional<Realm> realm;
  std::vector<size_t> channel_hashes;  // a publish may have thousands of channels
  bool has_unread_channels = false;
  size_t count = 0;
  WallTime time;

  [[nodiscard]] bool concerns_channel(const std::string& name) const {
    return subject == name || has_unread_channels ||
           std::ranges::count(channel_hashes, absl::HashOf(name)) > 0;
  }

  [[nodiscard]] bool has_words(const std::string& words) const {
    const std::string text = absl::AsciiStrToLower(
        fmt::format("{} {} {} {} {} {}", protocol, code, user, claimed, subject, reason));
    const std::string wanted = absl::AsciiStrToLower(words);
    return std::ranges::all_of(split(wanted, ' '),
                               [&text](std::string_view word) { return text.find(word) != text.npos; });
  }

  [[nodiscard]] bool fits(const RefusalSearch& search) const {
    const bool is_in_realm = realm.value_or(search.realm) == search.realm;
    if (!search.user.empty() && (!is_in_realm || (user != search.user && claimed != search.user)))
      return false;
    if (!search.channel.empty() && (!is_in_realm || !concerns_channel(search.channel))) return false;
    return search.words.empty() || has_words(search.words) ||
           (!channel_hashes.empty() && concerns_channel(search.words));
  }

  [[nodiscard]] JsonText json() const {
    return json_object("time", time.time_since_epoch().count(), "count", count, "protocol", protocol, "code",
                       escape_controls(code), "user", escape_controls(user), "claimed",
                       escape_controls(claimed), "shared", realm.value_or(Realm::shared) == Realm::shared,
                       "subject", escape_controls(subject), "reason", escape_controls(reason));
  }
};

struct CodeJournal {
  explicit CodeJournal(const std::string& code)
      : total{"fanlight_refusals_total",
              "Requests and connections that were refused, by code.",
              {{"code", code}}} {}

  Counter total;
  std::list<JournalEntry> newest_first;
};

std::mutex journal_mutex;
std::map<std::string, CodeJournal, std::less<>> journals;

// Whether a token can get this far only with a good signature.
bool follows_signature_check(TokenError::Kind kind) {
  using enum TokenError::Kind;
  return kind == expired || kind == not_yet_valid || kind == revoked || kind == disabled ||
         kind == lookup_failed;
}

// Reads the user as the token's check does, which depends on who signs with its algorithm.
std::string user_named_by(std::string_view token, const config::AuthConfig& config) {
  const auto parts = Jwt::parse(token);
  if (!parts) return "";
  const bool has_secret_algorithm = hmac_algorithm(parts->algorithm()) != nullptr;
  return read_user_claim(parts->claims(), config,
                         has_secret_algorithm ? Signer::application : Signer::provider)
      .value_or(std::nullopt)
      .value_or("");
}

}  // namespace

Grounds token_grounds(std::string_view token, TokenError error, const config::AuthConfig& config) {
  // Protocols have different codes for an expired token, so the reason has the word that one searches for.
  Grounds grounds{.reason =
                      fmt::format("the token was refused{}: {}",
                                  error.kind == TokenError::Kind::expired ? " as expired" : "", error.cause)};
  (follows_signature_check(error.kind) ? grounds.user : grounds.claimed) = user_named_by(token, config);
  return grounds;
}

void note_refusal(std::string_view protocol, std::string_view code, std::string_view message,
                  std::string_view user, const Grounds& grounds) {
  if (user.empty()) user = grounds.user;
  const std::string& named = grounds.claimed.empty() ? grounds.user : grounds.claimed;
  JournalEntry entry{.protocol = protocol,
                     .code = std::string{code},
                     .user = refusal_field(user),
                     .claimed = named == user ? "" : refusal_field(named),
                     .subject = refusal_field(grounds.subject),
                     .reason = refusal_field(grounds.reason.empty() ? message : grounds.reason),
                     .realm = grounds.realm,
                     .has_unread_channels = grounds.has_unread_channels};
  entry.channel_hashes.reserve(grounds.channels.size());
  for (const std::string& channel : grounds.channels) entry.channel_hashes.push_back(absl::HashOf(channel));
  const size_t fingerprint = entry.fingerprint = absl::HashOf(
      protocol, entry.user, entry.claimed, entry.subject, entry.reason, entry.realm, entry.channel_hashes);

  const std::lock_guard lock{journal_mutex};
  auto journal = journals.find(code);
  if (journal == journals.end()) journal = journals.emplace(code, std::string{code}).first;
  journal->second.total.add();
  std::list<JournalEntry>& entries = journal->second.newest_first;
  if (const auto same = std::ranges::find(entries, fingerprint, &JournalEntry::fingerprint);
      same != entries.end()) {
    entries.splice(entries.begin(), entries, same);
  } else {
    if (entries.size() == refusals_kept) entries.pop_back();
    entries.push_front(std::move(entry));
  }
  ++entries.front().count;
  entries.front().time = wall_now();
}

std::string recent_refusals_json(const RefusalSearch& search) {
  const std::lock_guard lock{journal_mutex};
  std::vector<const JournalEntry*> found;
  for (const auto& [code, journal] : journals) {
    for (const JournalEntry& entry : journal.newest_first) {
      if (entry.fits(search)) found.push_back(&entry);
    }
  }
  std::ranges::stable_sort(found, std::greater{}, &JournalEntry::time);
  const size_t count = found.size();
  found.resize(std::min(count, refusals_listed));
  return json_object("found", count, "refusals", json_array_of(found, &JournalEntry::json));
}

}  // namespace fanlight::identity
