#pragma once

#include <absl/container/flat_hash_set.h>

#include "channels/channel_backends.h"
#include "cluster/bus.h"

namespace fanlight::cluster {

// Lets every node know which channels the others retain. A node that hears one whose rules it lacks asks for
// them, and gives its own.
class SharedRetention final : Bus::Part, Pinned {
 public:
  // Construct it before the bus's loop runs.
  SharedRetention(Bus& bus, const std::vector<config::ChannelRule>& rules,
                  channels::ChannelBackends& channels);

 private:
  [[nodiscard]] bool has_news() const override { return asks_ || is_asked_; }
  void write(std::string& message, size_t room) override;
  void read(NodeId node, Json value) override;
  void on_gone(NodeId node, NodeId said_by) override;

  void learn(NodeId node, Json rules);

  const Bus& bus_;
  const std::string rules_json_;
  channels::ChannelBackends& channels_;
  absl::flat_hash_set<NodeId> known_;
  bool has_been_ready_ = false;
  bool asks_ = false;
  bool is_asked_ = false;
  net::Timer answers_due_;
};

}  // namespace fanlight::cluster
