#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "base/pinned.h"
#include "channels/message.h"
#include "channels/overlap/channel_sketch.h"
#include "channels/overlap/node_card.h"

namespace fanlight::channels {

struct OtherNode {
  NodeCard card;
  bool shares_database = false;  // known for certain, because the node was found in the database
};

// The running nodes that share this one's database or data folder, but not a cluster with it. Their
// subscribers do not get what is published here, unless both keep the channel in the same store.
//
// A node can give its subscribers a gap only on a channel that it has in memory, since from a store they
// would resume as if nothing were missing. So a publish is refused if another node has its channel in a store
// that the message would not reach. Other publishes go ahead, and their channels are noted, so that the nodes
// which missed them can be told.
//
// Its methods may be called from any thread.
class OtherNodes : Pinned {
 public:
  explicit OtherNodes(const config::Config& config) : config_{config}, own_{NodeCard::of(config)} {}

  [[nodiscard]] const NodeCard& own_card() const { return own_; }

  void set(std::vector<OtherNode> nodes);
  [[nodiscard]] bool is_empty() const { return is_empty_; }

  // Whether this node has looked for the others since its start. The outbox waits for it.
  void note_looked_for() { were_looked_for_ = true; }
  [[nodiscard]] bool were_looked_for() const { return were_looked_for_; }

  // Whether a message may be published. On a node that is alone, this costs one atomic load.
  [[nodiscard]] bool admit(const ChannelId& channel) { return is_empty_ || admit_in_company(channel, false); }

  // Like admit(), for a message from the outbox. If this node is in no cluster and does not retain the
  // channel, the relay channel takes the message to the database's other unclustered nodes, so they do not
  // miss it.
  [[nodiscard]] bool admit_from_sql(std::string_view name) {
    return is_empty_ || admit_in_company({std::string{name}}, true);
  }

  // The channels on which the others' subscribers have missed something since the last call.
  [[nodiscard]] ChannelSketch take_unshared();

 private:
  [[nodiscard]] bool admit_in_company(const ChannelId& channel, bool is_from_sql);
  void warn_of_refusal();

  const config::Config& config_;
  const NodeCard own_;
  std::atomic<bool> is_empty_ = true;
  std::atomic<bool> were_looked_for_ = false;

  std::mutex mutex_;  // guards the three members below
  std::vector<OtherNode> nodes_;
  ChannelSketch unshared_;
  bool has_warned_ = false;  // since this node was last alone
};

}  // namespace fanlight::channels
