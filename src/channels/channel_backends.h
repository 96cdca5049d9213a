#pragma once

#include <memory>

#include "channels/memory/memory_broker.h"
#include "channels/retention/retention_disputes.h"

namespace fanlight::channels {

// Wherever this node's channels are kept. A channel's rule picks its backend.
class ChannelBackends : Pinned {
 public:
  explicit ChannelBackends(const config::Config& config);
  ~ChannelBackends();

  // A failure ends the server before it serves anyone.
  [[nodiscard]] static Result<std::unique_ptr<ChannelBackends>> open(const config::Config& settings);

  // Call it once for each worker, before start().
  [[nodiscard]] std::unique_ptr<Broker> make_broker(net::Loop& loop);

  // Call stop() after the workers have stopped, and before they are destroyed.
  void start();
  void stop();

  // From any thread.
  [[nodiscard]] bool is_ready() const;

  // From any thread. The rules must retain the same channels as those that the node started with. `done` runs
  // when their limits are in force.
  void take_rules(const std::vector<config::ChannelRule>& rules, Task done);

  // From any thread, in a cluster. `update` runs on the stores' loop.
  void update_disputes(Callback<RetentionDisputes&> update);

  // Whether this node is serving what SQL publishes, or has found that its database login cannot. Call it
  // only if there is a database, from any thread.
  [[nodiscard]] bool has_tried_outbox() const;

  [[nodiscard]] OtherNodes& others() { return others_; }

  // Gives a gap to the subscribers of those `channels` that are kept in this node's memory. Any thread may
  // call it.
  void note_missed_messages(const ChannelSketch& channels) { memory_.break_channels(channels); }

 private:
  struct Stored;

  const config::Config& config_;
  config::Config stores_config_;  // the stores' loop has a copy, so that new rules need no lock
  MemoryBackend memory_;
  RetentionDisputes disputes_;
  OtherNodes others_;
  std::unique_ptr<Stored> stored_;  // null without a database, a cluster or a retained channel
};

}  // namespace fanlight::channels
