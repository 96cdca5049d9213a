#pragma once

#include <absl/container/flat_hash_set.h>

#include "channels/stores/cluster_store.h"
#include "drivers/redis/session.h"

namespace fanlight::channels {

// A cluster's unretained channels in Redis or Valkey. One call of a script numbers, keeps and announces a
// whole batch. A second connection subscribes to the channels that this node has members in, and gets their
// chunks.
class RedisClusterStore final : public ClusterStore {
 public:
  RedisClusterStore(net::Loop& loop, const config::Config& config, const redis::RedisTarget& target);

  Async<StoreResult<>> open(Listener& listener) override;
  void append_as(std::int64_t writer, const AppendBatch& batch,
                 StoreCallback<std::vector<Position>> done) override;
  void read(const std::vector<PageQuery>& queries, StoreCallback<std::vector<StoredPage>> done) override;
  void follow(const std::string& key) override;
  void unfollow(const std::string& key) override;

 private:
  [[nodiscard]] redis::RedisCommand call(std::string function) const;
  [[nodiscard]] redis::RedisCommand sweep_call();
  void add_bounds(redis::RedisCommand& command, const Retention& bounds, const Retention& history) const;
  void run(const redis::RedisCommand& command, StoreCallback<redis::RedisValue> done);
  void subscribe(const std::string& key);
  void on_message(std::string_view topic, std::string_view payload);
  void on_lost(const std::string& reason);
  void sweep();

  net::Loop& loop_;
  const config::Config& config_;
  // Includes the database number, since Redis's topics are shared by all databases.
  const std::string topic_prefix_;
  redis::RedisSession commands_;
  redis::RedisSession news_;
  Listener* listener_ = nullptr;
  absl::flat_hash_set<std::string> followed_;
  bool is_open_ = false;
  net::Timer sweep_timer_{loop_, [this] { sweep(); }};
};

}  // namespace fanlight::channels
