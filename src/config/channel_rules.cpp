#include "config/channel_rules.h"

#include <algorithm>
#include <utility>

namespace fanlight::config {

std::vector<std::pair<std::string, bool>> retention_patterns(const std::vector<ChannelRule>& rules) {
  std::vector<std::pair<std::string, bool>> patterns;
  for (const ChannelRule& rule : rules) {
    if (rule.decides_retention()) patterns.emplace_back(rule.match.text(), rule.retains());
  }
  return patterns;
}

AccessRule find_access_rule(const std::vector<ChannelRule>& rules, std::optional<Audience> ChannelRule::* key,
                            std::string_view channel, RulePattern::SegmentCheck is_own) {
  AccessRule found;
  size_t claimed_up_to = 0;
  for (const ChannelRule& rule : rules) {
    bool is_callers = true;
    const auto judge = [&](std::string_view placeholder, std::string_view segment) {
      is_callers = is_callers && is_own(placeholder, segment);
      return true;
    };
    auto match = rule.match.match(channel, judge);
    const bool applies = match.has_value();
    // A rule cannot admit a user whose id contains a separator, as did:plc:123 does. It must still reserve
    // that user's channel, so match again with placeholders that may span segments.
    if (!applies && rule.match.has_placeholder()) {
      is_callers = true;
      match = rule.match.match(channel, judge, RulePattern::Placeholders::any_text);
    }
    if (!match) continue;
    if (!is_callers) {
      found.claimant = &rule;
      // A lone * spells nothing out, even where the placeholder comes first.
      claimed_up_to = std::max({claimed_up_to, match->last_placeholder, size_t{1}});
    } else if (applies && rule.*key && match->wildcard >= claimed_up_to) {
      found.deciding = &rule;
      break;
    }
  }
  return found;
}

bool retain_alike(const std::vector<ChannelRule>& left, const std::vector<ChannelRule>& right) {
  return retention_patterns(left) == retention_patterns(right);
}

std::vector<ChannelRule> with_retention_of(const std::vector<ChannelRule>& running,
                                           std::vector<ChannelRule> fresh) {
  for (ChannelRule& rule : fresh) {
    rule.limit.reset();
    rule.ttl.reset();
  }
  // The running rules' retention settings go last, where their placeholders cannot reserve channels against
  // another rule.
  for (const ChannelRule& rule : running) {
    if (rule.decides_retention())
      fresh.push_back({.match = rule.match, .limit = rule.limit, .ttl = rule.ttl});
  }
  return fresh;
}

}  // namespace fanlight::config
