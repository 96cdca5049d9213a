#pragma once

#include <optional>
#include <string_view>

#include "config/config.h"

namespace fanlight::config {

inline bool stands_for_anybody(std::string_view /*placeholder*/, std::string_view /*segment*/) {
  return true;
}

// A channel's history or retention setting, from the first matching rule that sets that key.
template <class Value>
[[nodiscard]] const Value* ruled(const std::vector<ChannelRule>& rules,
                                 std::optional<Value> ChannelRule::* key, std::string_view channel) {
  for (const ChannelRule& rule : rules) {
    const std::optional<Value>& value = rule.*key;
    if (value && rule.match.matches(channel, stands_for_anybody)) return &*value;
  }
  return nullptr;
}

struct AccessRule {
  const ChannelRule* deciding = nullptr;  // null if no rule sets the key for this caller
  const ChannelRule* claimant = nullptr;  // the last earlier rule that reserves the channel for another
};

// Finds the first rule that sets the key and matches for this caller. `is_own` says whether a placeholder's
// segment is the caller's.
//
// A rule with a placeholder claims every name of its shape. Where the name is somebody else's, a later rule
// counts only if it spells the name out up to that rule's last placeholder. So after `inbox:{uid}`, `inbox:*`
// can open all inboxes to administrators, and `*` cannot.
[[nodiscard]] AccessRule find_access_rule(const std::vector<ChannelRule>& rules,
                                          std::optional<Audience> ChannelRule::* key,
                                          std::string_view channel, RulePattern::SegmentCheck is_own);

// The patterns that decide which channels are retained, in order, each with whether it retains them.
[[nodiscard]] std::vector<std::pair<std::string, bool>> retention_patterns(
    const std::vector<ChannelRule>& rules);

// Whether the same patterns decide, in the same order, which channels are retained.
[[nodiscard]] bool retain_alike(const std::vector<ChannelRule>& left, const std::vector<ChannelRule>& right);

// The fresh rules, with `limit` and `ttl` as in the running ones.
[[nodiscard]] std::vector<ChannelRule> with_retention_of(const std::vector<ChannelRule>& running,
                                                         std::vector<ChannelRule> fresh);

// Whether the channel's messages are stored before they are delivered.
[[nodiscard]] inline bool is_retained(const std::vector<ChannelRule>& rules, std::string_view channel) {
  const auto deciding = std::ranges::find_if(rules, [channel](const ChannelRule& rule) {
    return rule.decides_retention() && rule.match.matches(channel, stands_for_anybody);
  });
  return deciding != rules.end() && deciding->retains();
}

}  // namespace fanlight::config
