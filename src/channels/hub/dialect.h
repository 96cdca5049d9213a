#pragma once

#include <string>

#include "channels/presence/roster.h"
#include "net/sockets/connection.h"
#include "net/sockets/outbox.h"

// How a protocol writes the hub's events on the wire. Each function appends whole frames, or nothing.
namespace fanlight::channels {

using Encoding = void (*)(std::string& out, const Message& message);

inline void encode_nothing(std::string& /*out*/, const Message& /*message*/) {}

struct RosterEncoding {
  void (*whole)(std::string& out, const ChannelId& channel, const Roster& roster);
  void (*diff)(std::string& out, const ChannelId& channel, const RosterDiff& diff);

  // Whether changes are merged into batched diffs. If not, each change goes out by itself, and the roster is
  // already loaded when a new reader subscribes.
  bool is_merged = true;
};

// For a protocol that adds something of each reader's own to the shared frames. These functions get the
// frames instead of the reader's outbox, and only while the connection is open.
struct Finishing {
  void (*live)(net::Connection& reader, const ChannelId& channel, net::ChunkRange frames);
  void (*replay)(net::Connection& reader, const ChannelId& channel, Position last, net::Pager frames);
};

struct Dialect {
  Encoding message;
  void (*removal)(std::string& out, const ChannelId& channel);  // for a member that has lost its access
  Encoding own_message = nullptr;           // if set, used for the sender's own copy of a message
  const RosterEncoding* rosters = nullptr;  // null if the protocol has no presence states
  const Finishing* finishing = nullptr;
};

}  // namespace fanlight::channels
