#pragma once

#include <algorithm>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "config/channel_rules.h"

namespace fanlight::channels {

// The channels that one node of a cluster retains and another does not, as during a rollout of new rules.
// Each of the two would keep them in its own store, and its subscribers would miss the other's messages
// unawares. So nothing is published on them. It belongs to the stores' loop.
class RetentionDisputes {
 public:
  explicit RetentionDisputes(const config::Config& config)
      : own_{config.channels}, has_heard_all_{!config.cluster.is_on()} {}

  void note(std::uint64_t node, std::vector<config::ChannelRule> rules) { others_[node] = std::move(rules); }
  void forget(std::uint64_t node) { others_.erase(node); }

  // Whether the nodes that ran before this one have had the time to tell their rules. The outbox waits for
  // it.
  void note_all_heard() { has_heard_all_ = true; }
  [[nodiscard]] bool has_heard_all() const { return has_heard_all_; }

  // Whether the nodes disagree about retaining this channel of the shared realm.
  [[nodiscard]] bool covers(std::string_view name) const {
    return std::ranges::any_of(others_, [&](const auto& other) {
      return is_retained(other.second, name) != config::is_retained(own_, name);
    });
  }

 private:
  const std::vector<config::ChannelRule>& own_;
  bool has_heard_all_;
  absl::flat_hash_map<std::uint64_t, std::vector<config::ChannelRule>> others_;
};

}  // namespace fanlight::channels
