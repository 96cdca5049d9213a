#pragma once

#include <memory>

#include "channels/memory/memory_broker.h"
#include "channels/retention/retention_disputes.h"
#include "net/service.h"

namespace fanlight::channels {

// Wherever this node's channels are kept. A channel's rule picks its backend.
class ChannelBackends : Pinned {
 public:
  // `loop` is the stores'. Stop it after the workers have stopped, and before they are destroyed.
  ChannelBackends(net::Loop& loop, const config::Config& config);
  ~ChannelBackends();

  // Call it once, before the rest. A failure ends the server before it serves anyone.
  [[nodiscard]] Result<void> open();

  // Call it once for each worker, before the stores' loop runs.
  [[nodiscard]] std::unique_ptr<Broker> make_broker(net::Loop& loop);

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
  struct Stores;

  const config::Config& config_;
  MemoryBackend memory_;
  OtherNodes others_;
  std::unique_ptr<net::Service<Stores>> stores_;
};

}  // namespace fanlight::channels
