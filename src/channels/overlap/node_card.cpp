#include "channels/overlap/node_card.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/text.h"
#include "channels/overlap/stable_hash.h"
#include "config/channel_rules.h"

namespace fanlight::channels {
namespace {

// A key's two top bits say what it tells, and the others hold a flag, the id or a hash.
constexpr NodeCard::Key card_value_mask = NodeCard::least_key - 1;
constexpr NodeCard::Key in_cluster_key = NodeCard::least_key;
constexpr NodeCard::Key has_database_key = NodeCard::least_key + 1;
constexpr NodeCard::Key least_id = NodeCard::least_key + 16;
constexpr NodeCard::Key all_rules_kind = 2 * NodeCard::least_key;
constexpr NodeCard::Key name_start_kind = 3 * NodeCard::least_key;

// No channel's name contains this, so a prefix that ends with it stands for one exact name.
constexpr std::string_view end_of_name = "*";

NodeCard::Key card_key(NodeCard::Key kind, StableHash hash) {
  return kind | (hash.value() & card_value_mask);
}

NodeCard::Key name_start_key(std::string_view pattern) {
  const size_t literal_size = pattern.find_first_of("*{");
  StableHash start = StableHash{}.add(pattern.substr(0, literal_size));
  if (literal_size == std::string_view::npos) start.add(end_of_name);
  return card_key(name_start_kind, start);
}

bool retains_with_start(const config::ChannelRule& rule, NodeCard::Key start) {
  return rule.retains() && name_start_key(rule.match.text()) == start;
}

// The key for all the retaining rules that have this prefix. The hashed text begins with "* ", as no
// channel's name does, so it is never the text of a prefix.
NodeCard::Key rules_with_start_key(std::span<const config::ChannelRule> rules, NodeCard::Key start) {
  StableHash hash = StableHash{}.add(fmt::format("* {} ", start));
  for (const config::ChannelRule& rule : rules) {
    if (retains_with_start(rule, start)) hash.add(rule.match.text()).add(" ");
  }
  return card_key(name_start_kind, hash);
}

// The card's first key from `least` up to, but not including, `end`, or 0 if there is none.
NodeCard::Key key_in_range(const NodeCard& card, NodeCard::Key least, NodeCard::Key end) {
  const auto key = card.keys.lower_bound(least);
  return key != card.keys.end() && *key < end ? *key : 0;
}

NodeCard::Key all_rules_key(const NodeCard& card) {
  return key_in_range(card, all_rules_kind, name_start_kind);
}

}  // namespace

NodeCard NodeCard::of(const config::Config& config) {
  NodeCard card;
  card.keys.insert(least_id + static_cast<Key>(random_number() % (all_rules_kind - least_id)));
  if (config.cluster.is_on()) card.keys.insert(in_cluster_key);
  if (!config.database.url.empty()) card.keys.insert(has_database_key);
  StableHash all_rules;
  for (const auto& [pattern, retains] : config::retention_patterns(config.channels)) {
    all_rules.add(pattern).add(retains ? " yes " : " no ");
    if (!retains) continue;
    const Key start = name_start_key(pattern);
    card.keys.insert({start, rules_with_start_key(config.channels, start)});
  }
  card.keys.insert(card_key(all_rules_kind, all_rules));
  return card;
}

NodeCard NodeCard::parse(std::string_view text) {
  NodeCard card;
  for (const std::string_view word : split(text, ' ')) {
    if (const auto key = parse_number<Key>(word)) card.keys.insert(*key);
  }
  return card;
}

std::string NodeCard::to_text() const { return fmt::format("{}", fmt::join(keys, " ")); }

NodeCard::Key NodeCard::id() const { return key_in_range(*this, least_id, all_rules_kind); }

bool NodeCard::is_in_cluster() const { return keys.contains(in_cluster_key); }

bool NodeCard::has_database() const { return keys.contains(has_database_key); }

bool NodeCard::retains_alike(const NodeCard& other) const {
  return all_rules_key(*this) == all_rules_key(other);
}

bool NodeCard::may_retain(std::string_view channel, std::span<const config::ChannelRule> known_rules) const {
  StableHash start;
  const auto is_listed = [&] {
    const Key key = card_key(name_start_kind, start);
    if (!keys.contains(key)) return false;
    if (!keys.contains(rules_with_start_key(known_rules, key))) return true;
    return std::ranges::any_of(known_rules, [&](const config::ChannelRule& rule) {
      return retains_with_start(rule, key) &&
             rule.match.matches(channel, [](std::string_view, std::string_view) { return true; });
    });
  };
  for (size_t index = 0; index < channel.size(); start.add(channel.substr(index++, 1))) {
    if (is_listed()) return true;
  }
  if (is_listed()) return true;
  start.add(end_of_name);
  return is_listed();
}

}  // namespace fanlight::channels
