#pragma once

#include <absl/container/node_hash_map.h>

#include "base/fairness/fair_share.h"
#include "base/fairness/owner_memo.h"
#include "channels/broker/followed_channel.h"
#include "channels/broker/pruner.h"
#include "channels/broker/store_lane.h"
#include "channels/overlap/other_nodes.h"
#include "channels/retention/retention_disputes.h"

namespace fanlight::channels {

// What the store brokers of all workers share. It belongs to the store's loop.
//
// This node's own messages are passed on to the workers when their commit is answered. Other nodes' messages
// are read from the store in three cases: the store reports them ("news"), one of our own messages gets a
// number that leaves a hole, or a periodic comparison of positions finds the store ahead. The comparison is
// needed because news can be lost, and a lost last message leaves no hole.
class StoreBackend final : StoreLane::Observer, Pinned {
 public:
  StoreBackend(net::Loop& loop, const config::Config& config, const RetentionDisputes& disputes,
               OtherNodes& others, ChannelStore& store);

  // These four do what Broker's methods of the same names do, for the given worker.
  void join(StoreBroker& worker, const ChannelId& channel, Joiner joiner, const Start& start,
            HubCallback<Joined> done);
  void leave(StoreBroker& worker, const ChannelId& channel);
  void publish(StoreBroker& worker, std::shared_ptr<Message> message, HubCallback<Receipt> done);
  void history(StoreBroker& worker, const ChannelId& channel, Owner owner, std::uint64_t after,
               size_t max_count, HubCallback<HistoryPage> done);

  // From any thread.
  [[nodiscard]] net::Loop& loop() const { return loop_; }
  [[nodiscard]] BytesInFlight& in_flight() { return in_flight_; }
  [[nodiscard]] bool is_ready() const { return lane_.is_open(); }

 private:
  struct Following {
    explicit Following(const ChannelId& id) : channel{id} {}

    FollowedChannel channel;
    FairShare<Following>::Claim place{this};  // not held if the channel is internal or has been evicted
    bool was_begun_anonymously = false;
    size_t joins = 0;  // how many joins are waiting for a read
    bool is_catching_up = false;
  };
  using Followings = absl::node_hash_map<std::string, Following>;

  struct Join {
    StoreBroker* worker;
    Owner owner;
    Start start;
    HubCallback<Joined> done;
  };

  void on_news(const std::string& key, Position newest) override;
  void on_messages(const std::string& key, const std::vector<MessagePtr>& messages) override;
  void on_news_lost() override { compare_all(); }
  void on_away() override;

  void read(PageQuery query, Owner owner, Callback<const PageQuery&, StoredPage*> done);
  // Null if there is no room for another channel.
  [[nodiscard]] Following* follow(const ChannelId& channel, Joiner joiner);
  void read_for(Join join, PageQuery query);
  void finish(Join join, const PageQuery& query, StoredPage* page);
  void on_stored(StoreBroker& worker, const MessagePtr& message, HubCallback<Receipt> done);
  void compare_all();
  void catch_up_or_forget(Followings::iterator entry);

  // A channel's policy has chosen its backend, so no message needs the rules again.
  [[nodiscard]] bool retains() const { return pruner_.has_value(); }

  net::Loop& loop_;
  const config::Config& config_;
  const RetentionDisputes& disputes_;
  OtherNodes& others_;
  ChannelStore& store_;
  BytesInFlight in_flight_;
  StoreLane lane_;
  std::optional<Pruner> pruner_;
  Followings followed_;
  // Anonymous clients' channels have a cap of their own, as in ChannelTable.
  FairShare<Following> anonymous_places_{config_.hub.max_channels};
  FairShare<Following> vouched_places_{config_.hub.max_channels};
  OwnerBuckets retained_bytes_;
  net::Timer comparison_;
};

}  // namespace fanlight::channels
