#pragma once

#include <memory>
#include <string>
#include <vector>

#include <absl/container/btree_map.h>

#include "channels/message.h"

// Presence with state: what each connection that tracks a channel says of itself.
namespace fanlight::channels {

using StatePtr = std::shared_ptr<const std::string>;  // valid JSON
using Roster = absl::btree_map<identity::ConnectionId, StatePtr>;

struct RosterDiff {
  Roster joins;   // new and changed states
  Roster leaves;  // the last states of those who went
};

// Who subscribes to a channel, whether or not they track a state.
struct Presence {
  size_t connections = 0;
  std::vector<std::string> users;  // distinct and sorted
};

// Names one fact that a node tells the others about a channel: how many connections a user has in it, or one
// connection's state.
struct PresenceKey {
  ChannelId channel;
  std::string uid;
  std::uint64_t connection = 0;  // 0 if the fact is about a user

  bool operator==(const PresenceKey&) const = default;

  template <class State>
  friend State AbslHashValue(State state, const PresenceKey& key) {
    return State::combine(std::move(state), key.channel, key.uid, key.connection);
  }
};

struct PresenceFact {
  std::uint32_t connections = 0;
  StatePtr state;

  [[nodiscard]] bool is_absence() const { return connections == 0 && !state; }
};

}  // namespace fanlight::channels
