#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "channels/presence/presence_board.h"
#include "cluster/bus.h"

namespace fanlight::cluster {

// Sends this node's changes of the presence board to the other nodes, and applies theirs. A fact gives the
// current state ("this user has 2 connections"), not an event, so changes can be merged and repeated. A node
// that has missed some facts asks for all of them. It drops the outdated ones only when the full set has
// arrived, so that nobody appears to leave and join again.
class SharedPresence final : Bus::Part, Pinned {
 public:
  SharedPresence(Bus& bus, channels::PresenceBoard& board);

 private:
  struct Known {
    channels::PresenceFact fact;
    bool is_stale = false;
  };

  struct Ledger {
    absl::flat_hash_map<channels::PresenceKey, Known> facts;
    std::optional<Instant> ask_at;  // when to ask (again) for all facts; unset once they begin
  };

  [[nodiscard]] bool has_news() const override;
  void write(std::string& message, size_t room) override;
  void read(NodeId node, Json value) override;
  void on_missed(NodeId node) override;
  void on_gone(NodeId node, NodeId said_by) override;

  void take(NodeId node, Ledger& ledger, Json fact);
  void drop_stale(NodeId node, Ledger& ledger);

  Bus& bus_;
  channels::PresenceBoard& board_;
  absl::flat_hash_map<NodeId, Ledger> ledgers_;
  absl::btree_set<NodeId> wanted_;
  std::vector<channels::PresenceKey> unsent_;
  bool has_changes_ = false;
  bool is_all_wanted_ = false;
  bool is_sending_all_ = false;
};

}  // namespace fanlight::cluster
