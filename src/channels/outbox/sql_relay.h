#pragma once

#include "channels/broker/store_broker.h"
#include "channels/memory/memory_broker.h"

namespace fanlight::channels {

// Follows the relay channel, and publishes its messages in this node's memory. Every node does, so each
// subscriber gets them once, wherever it is connected. It belongs to the store's loop.
class SqlRelay final : Broker::Receiver, Pinned {
 public:
  // `on_following` is called once nothing that is added to the relay channel can be missed.
  SqlRelay(StoreBackend& stored, MemoryBackend& memory, const OtherNodes& others, Task on_following);

 private:
  void on_message(const Message& message) override;
  void on_break(const ChannelId& channel) override;
  void join();

  MemoryBackend& memory_;
  const OtherNodes& others_;
  StoreBroker source_;
  MemoryBroker target_;
  Task on_following_;
  bool is_member_ = false;
  bool has_missed_some_ = false;
  net::Timer retry_;
};

}  // namespace fanlight::channels
