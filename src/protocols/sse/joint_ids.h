#pragma once

#include <vector>

#include "net/sockets/connection.h"
#include "protocols/sse/wire.h"

namespace fanlight::protocols::sse {

// Sends the shared events of several channels to one reader, giving each event an id that holds the reader's
// position (its place) in every channel. The places advance as events are queued, and the socket is written
// in that order, so an id never covers an event that comes after it.
class JointIds {
 public:
  JointIds(net::Connection& connection, std::vector<channels::ChannelId> channels, size_t max_waiting_bytes)
      : connection_{connection}, channels_{std::move(channels)}, room_{max_waiting_bytes} {}

  // Sets every channel's first place, and sends the events that were waiting for it. If too many pile up
  // before this call, the reader is interrupted.
  void start(Places places);

  void send(const channels::ChannelId& channel, net::ChunkRange events);
  void send_replay(const channels::ChannelId& channel, channels::Position last, net::Pager events);

 private:
  [[nodiscard]] size_t index_of(const channels::ChannelId& channel) const;

  net::Connection& connection_;
  std::vector<channels::ChannelId> channels_;
  Places places_;  // empty until the start
  std::vector<Task> waiting_;
  size_t room_;
};

}  // namespace fanlight::protocols::sse
