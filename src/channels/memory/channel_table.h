#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>
#include <boost/intrusive/list.hpp>

#include "base/fairness/fair_share.h"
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
//
// Each cap is a FairShare. A channel belongs to the lightest of its users. Its history belongs to its
// publisher, or, if it has several, is an owner by itself.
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

  // Called for each worker that has members in a channel whose epoch has changed.
  using OnBreak = Callback<const ChannelId&, MemoryBroker*>;

  ChannelTable(const config::Config& config, OnBreak on_break);

  [[nodiscard]] Result<Joined, HubError> join(const ChannelId& id, MemoryBroker* worker, Joiner joiner,
                                              const Start& start, Instant now);
  void leave(const ChannelId& id, MemoryBroker* worker, bool is_anonymous, Instant now);

  // Sets the message's position.
  [[nodiscard]] Result<Published, HubError> publish(const std::shared_ptr<Message>& message);

  [[nodiscard]] HistoryPage history(const ChannelId& id, std::uint64_t after, size_t max_count, Instant now);

  // Gives these channels a new epoch and drops their history.
  void start_new_epochs(const ChannelSketch& channels);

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
    FairShare<Channel>::Claim place{this};  // not held from an eviction until the members have left
    FairShare<Channel>::Claim memory{this};
    size_t members = 0;
    size_t vouched_members = 0;

    Audiences audiences;
    bool is_anonymous_only = true;
    Instant last_used;
    Instant sweep_at = never;
    Link link;  // in its pool's `unused` if it has neither history nor members
  };

  using ChannelList =
      boost::intrusive::list<Channel, boost::intrusive::member_hook<Channel, Link, &Channel::link>,
                             boost::intrusive::constant_time_size<false>>;

  struct Pool {
    FairShare<Channel> places;
    ChannelList unused;  // longest unused first
  };

  [[nodiscard]] Channel* open(const ChannelId& id, Joiner user);
  [[nodiscard]] bool make_room(Pool& pool, Owner asker);
  [[nodiscard]] Pool& pool_of(const Channel& channel) {
    return channel.is_anonymous_only ? anonymous_ : vouched_;
  }
  void give_place(Channel& channel, Joiner user);
  void start_new_epoch(Channel& channel);
  void settle(Channel& channel);
  void erase(Channel& channel);

  const config::Config& config_;
  absl::node_hash_map<ChannelId, Channel> channels_;
  OnBreak on_break_;
  Pool vouched_;
  Pool anonymous_;
  FairShare<Channel> history_memory_;
  absl::btree_set<std::pair<Instant, Channel*>> due_sweeps_;
  std::uint64_t last_epoch_;
};

}  // namespace fanlight::channels
