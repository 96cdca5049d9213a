#include "identity/clients/refusals.h"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include <absl/hash/hash.h>
#include <fmt/core.h>

#include "base/json_writer.h"
#include "base/metrics.h"
#include "base/text.h"
#include "identity/tokens/jwt.h"

namespace fanlight::identity {
namespace {

// How many refusals are kept for each code, so that a flood of one kind does not push out the others.
constexpr size_t refusals_kept = 100;
constexpr size_t refusals_listed = 200;
constexpr size_t longest_refusal_field = 600;

// The same refusal again is only counted.
struct JournalEntry {
  size_t fingerprint = 0;
  std::string_view protocol;
  std::string code;
  std::string user;
  std::string subject;
  std::string reason;
  size_t count = 0;
  WallTime time;

  [[nodiscard]] bool fits(std::string_view text, std::string_view only_in) const {
    if (!only_in.empty()) return (only_in == "user" ? user : subject) == text;
    return std::ranges::any_of(std::initializer_list<std::string_view>{protocol, code, user, subject, reason},
                               [text](std::string_view field) { return field.find(text) != field.npos; });
  }

  [[nodiscard]] JsonText json() const {
    return json_object("time", time.time_since_epoch().count(), "count", count, "protocol", protocol, "code",
                       escape_controls(code), "user", escape_controls(user), "subject",
                       escape_controls(subject), "reason", escape_controls(reason));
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

}  // namespace

Grounds token_grounds(std::string_view token, TokenError error, const config::AuthConfig& config) {
  Grounds grounds{.reason = fmt::format("the token was refused: {}", error.cause)};
  if (const auto parts = Jwt::parse(token))
    grounds.user =
        read_user_claim(parts->claims(), config, Signer::application).value_or(std::nullopt).value_or("");
  return grounds;
}

void note_refusal(std::string_view protocol, std::string_view code, std::string_view message,
                  std::string_view user, const Grounds& grounds) {
  const auto kept = [](std::string_view better, std::string_view otherwise) {
    return (better.empty() ? otherwise : better).substr(0, longest_refusal_field);
  };
  user = kept(grounds.user, user);
  const std::string_view subject = kept(grounds.subject, {});
  const std::string_view reason = kept(grounds.reason, message);
  const size_t fingerprint = absl::HashOf(protocol, user, subject, reason);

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
    entries.push_front({fingerprint, protocol, journal->first, std::string{user}, std::string{subject},
                        std::string{reason}});
  }
  ++entries.front().count;
  entries.front().time = wall_now();
}

std::string recent_refusals_json(std::string_view search, std::string_view field) {
  const std::lock_guard lock{journal_mutex};
  std::vector<const JournalEntry*> found;
  for (const auto& [code, journal] : journals) {
    for (const JournalEntry& entry : journal.newest_first) {
      if (entry.fits(search, field)) found.push_back(&entry);
    }
  }
  std::ranges::stable_sort(found, std::greater{}, &JournalEntry::time);
  found.resize(std::min(found.size(), refusals_listed));
  return json_array_of(found, &JournalEntry::json);
}

}  // namespace fanlight::identity
