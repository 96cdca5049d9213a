#pragma once

#include <cstdint>
#include <set>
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

  [[nodiscard]] static NodeCard of(const config::Config& config);

  // The keys in decimal, with a space between them.
  [[nodiscard]] static NodeCard parse(std::string_view text);
  [[nodiscard]] std::string to_text() const;

  [[nodiscard]] bool is_in_cluster() const;
  [[nodiscard]] bool has_database() const;

  // Whether both surely retain the same channels, in the same store.
  [[nodiscard]] bool retains_alike(const NodeCard& other) const;

  // It goes by the start of each retaining rule's `match`, so it is true of some channels that are not
  // retained.
  [[nodiscard]] bool may_retain(std::string_view channel) const;

  std::set<Key> keys;
};

}  // namespace fanlight::channels
