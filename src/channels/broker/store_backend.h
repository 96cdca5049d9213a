#pragma once

#include <absl/container/node_hash_map.h>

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
  void join(StoreBroker& worker, const ChannelId& channel, bool is_anonymous, const Start& start,
            HubCallback<Joined> done);
  void leave(StoreBroker& worker, const ChannelId& channel);
  void publish(StoreBroker& worker, std::shared_ptr<Message> message, HubCallback<Receipt> done);
  void history(StoreBroker& worker, const ChannelId& channel, std::uint64_t after, size_t max_count,
               HubCallback<HistoryPage> done);

  // From any thread.
  [[nodiscard]] net::Loop& loop() const { return loop_; }
  [[nodiscard]] BytesInFlight& in_flight() { return in_flight_; }
  [[nodiscard]] bool is_ready() const { return lane_.is_open(); }

 private:
  struct Following {
    Following(const ChannelId& id, size_t& pool_size) : channel{id}, pool{pool_size} {}

    FollowedChannel channel;
    size_t& pool;      // the `begun_*` counter that counts this channel
    size_t joins = 0;  // how many joins are waiting for a read
    bool is_catching_up = false;
  };
  using Followings = absl::node_hash_map<std::string, Following>;

  struct Join {
    StoreBroker* worker;
    Start start;
    HubCallback<Joined> done;
  };

  void on_news(const std::string& key, Position newest) override;
  void on_messages(const std::string& key, const std::vector<MessagePtr>& messages) override;
  void on_news_lost() override { compare_all(); }
  void on_away() override;

  void read(PageQuery query, Callback<const PageQuery&, StoredPage*> done);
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
  size_t begun_anonymously_ = 0;  // these channels have a cap of their own, as in ChannelTable
  size_t begun_vouched_ = 0;
  size_t begun_internally_ = 0;
  net::Timer comparison_;
};

}  // namespace fanlight::channels
