#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "config/config.h"

namespace fanlight::channels {

// Tells nodes outside this node's cluster where it keeps its channels. A card is only a few numbers, so that
// they can be held as locks, which others can read even while the node is stalled.
struct NodeCard {
  // Every key is from `least_key` up to, but not including, `keys_end`.
  using Key = std::uint32_t;
  static constexpr Key least_key = 1U << 28;
  static constexpr Key keys_end = 1U << 30;

  // Each call makes a new id.
  [[nodiscard]] static NodeCard of(const config::Config& config);

  // The keys in decimal, with a space between them.
  [[nodiscard]] static NodeCard parse(std::string_view text);
  [[nodiscard]] std::string to_text() const;

  // A random number that identifies the node, so that a node which is found in two places counts once.
  [[nodiscard]] Key id() const;

  [[nodiscard]] bool is_in_cluster() const;
  [[nodiscard]] bool has_database() const;

  // Whether both surely retain the same channels, each in its own store.
  [[nodiscard]] bool retains_alike(const NodeCard& other) const;

  // Whether the card's node may retain the channel. The card has only the literal prefix of each retaining
  // rule's `match`, so there are false positives: with `chat:{uid}`, every channel that starts with `chat:`
  // counts. If the node's rules for a prefix are the same as those in `known_rules`, the whole of `match` is
  // used.
  [[nodiscard]] bool may_retain(std::string_view channel,
                                std::span<const config::ChannelRule> known_rules) const;

  std::set<Key> keys;
};

}  // namespace fanlight::channels
