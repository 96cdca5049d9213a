#pragma once

#include <mutex>

#include "base/fairness/fair_queue.h"
#include "channels/broker/bytes_in_flight.h"
#include "channels/memory/channel_table.h"
#include "channels/overlap/other_nodes.h"
#include "net/loop.h"

namespace fanlight::channels {

// What the memory brokers of all workers share. Nothing in it outlives the process.
class MemoryBackend : Pinned {
 public:
  explicit MemoryBackend(config::Config config);

  // From any thread.
  void take_rules(std::vector<config::ChannelRule> rules);

  // From any thread, for when messages on these channels did not get here. Their subscribers get a gap.
  void break_channels(const ChannelSketch& channels);

 private:
  friend class MemoryBroker;

  std::mutex mutex_;
  config::Config config_;
  ChannelTable table_;
  BytesInFlight in_flight_;
};

// Answers and messages are posted to their workers while the backend's lock is held, so every worker sees
// them in the table's own order. That is all it takes to keep Broker's promises.
class MemoryBroker final : public Broker {
 public:
  // Pass null for `others` if the other nodes get this broker's messages in another way, as with SqlRelay.
  MemoryBroker(net::Loop& loop, MemoryBackend& backend, OtherNodes* others = nullptr);

  void deliver_to(Receiver& receiver) override { receiver_ = &receiver; }
  void join(const ChannelId& channel, Joiner joiner, const Start& start, HubCallback<Joined> done) override;
  void leave(const ChannelId& channel, bool is_anonymous) override;
  void publish(Message message, HubCallback<Receipt> done) override;
  void history(const ChannelId& channel, Owner owner, std::uint64_t after, size_t max_count,
               HubCallback<HistoryPage> done) override;

 private:
  friend class MemoryBackend;

  struct Draft {
    std::shared_ptr<Message> message;
    HubCallback<Receipt> done;
  };

  void publish_waiting();
  void number_and_post(Draft draft);

  net::Loop& loop_;
  MemoryBackend& backend_;
  OtherNodes* others_;
  Receiver* receiver_ = nullptr;
  FairQueue<Draft> waiting_;  // while the workers are congested
  net::Timer retry_{loop_, [this] { publish_waiting(); }};
  net::Timer sweeper_;
};

}  // namespace fanlight::channels
