#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "config/config.h"

namespace fanlight::channels {

// Where a node keeps its channels, as it shows to nodes that are not of its cluster. It is only a few
// numbers, so that it can be held as locks and read even while its node is stalled.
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

  // A random number, by which a node that shows in two places is known to be one.
  [[nodiscard]] Key id() const;

  [[nodiscard]] bool is_in_cluster() const;
  [[nodiscard]] bool has_database() const;

  // Whether both surely retain the same channels, each in its own store.
  [[nodiscard]] bool retains_alike(const NodeCard& other) const;

  // It goes by the start of each retaining rule's `match`, so it is true of some channels that are not
  // retained. Where its rules with some start are the same as those in `known_rules`, it goes by all of
  // `match`.
  [[nodiscard]] bool may_retain(std::string_view channel,
                                std::span<const config::ChannelRule> known_rules) const;

  std::set<Key> keys;
};

}  // namespace fanlight::channels
