#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>
#include <boost/intrusive/list.hpp>

#include "channels/broker.h"
#include "channels/memory/history.h"
#include "channels/overlap/channel_sketch.h"

namespace fanlight::channels {

class MemoryBroker;

// Every channel's numbering, history and members, within the hub's caps. It does no locking and no I/O.
//
// A channel that nobody uses keeps its epoch for its history's lifetime, so that a lone subscriber can return
// without a gap; at the cap, such a channel is dropped to make room. Channels that only anonymous clients
// keep alive have a cap of their own, so that those clients cannot use up everyone else's.
class ChannelTable : Pinned {
 public:
  // The workers that have members in a channel.
  struct Audience {
    MemoryBroker* worker;
    size_t members;
  };
  using Audiences = absl::InlinedVector<Audience, 2>;

  struct Published {
    Receipt receipt;
    const Audiences* audiences;  // valid until the next call
  };

  explicit ChannelTable(const config::Config& config);

  [[nodiscard]] Result<Joined, HubError> join(const ChannelId& id, MemoryBroker* worker, bool is_anonymous,
                                              const Start& start, Instant now);
  void leave(const ChannelId& id, MemoryBroker* worker, bool is_anonymous, Instant now);

  // Sets the message's position.
  [[nodiscard]] Result<Published, HubError> publish(const std::shared_ptr<Message>& message);

  [[nodiscard]] HistoryPage history(const ChannelId& id, std::uint64_t after, size_t max_count, Instant now);

  // Gives these channels a new epoch and drops their history. Calls `tell` once for each channel and each
  // worker that has members in it.
  void start_new_epochs(const ChannelSketch& channels,
                        absl::FunctionRef<void(const ChannelId&, MemoryBroker*)> tell);

  // Call it when the configuration's channel rules have changed.
  void renew_history_limits();

  // Frees expired history and forgets unused channels.
  void sweep(Instant now);

 private:
  using Link = boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  struct Channel {
    explicit Channel(Retention limits) : history{limits} {}

    const ChannelId* id = nullptr;
    Position position;
    History history;
    size_t counted_memory = 0;
    size_t members = 0;
    size_t vouched_members = 0;

    Audiences audiences;
    bool is_anonymous_only = true;
    Instant last_used;
    Instant sweep_at = never;
    Link link;  // in `stocked_` if it has history, else in its pool's `unused` if it has no members
  };

  using ChannelList =
      boost::intrusive::list<Channel, boost::intrusive::member_hook<Channel, Link, &Channel::link>,
                             boost::intrusive::constant_time_size<false>>;

  struct Pool {
    size_t size = 0;
    ChannelList unused;  // longest unused first
  };

  [[nodiscard]] Channel* open(const ChannelId& id, bool is_anonymous);
  [[nodiscard]] bool make_room(Pool& pool);
  [[nodiscard]] Pool& pool_of(const Channel& channel) {
    return channel.is_anonymous_only ? anonymous_ : vouched_;
  }
  void move_to_other_pool(Channel& channel);
  void settle(Channel& channel);
  void erase(Channel& channel);

  const config::Config& config_;
  absl::node_hash_map<ChannelId, Channel> channels_;
  Pool vouched_;
  Pool anonymous_;
  ChannelList stocked_;  // least recently published first
  absl::btree_set<std::pair<Instant, Channel*>> due_sweeps_;
  size_t history_memory_ = 0;
  std::uint64_t last_epoch_;
};

}  // namespace fanlight::channels
