#pragma once

#include "channels/stores/cluster_store.h"
#include "channels/stores/postgres/store_session.h"

namespace fanlight::channels {

// A cluster's unretained channels in the application's database, on one connection. Nodes wake each other
// with one empty NOTIFY for a batch, and poll in case that is lost.
class PostgresClusterStore final : public ClusterStore {
 public:
  PostgresClusterStore(net::Loop& loop, const config::Config& config);

  Async<StoreResult<>> open(Listener& listener) override;
  void append_as(std::int64_t writer, const AppendBatch& batch,
                 StoreCallback<std::vector<Position>> done) override;
  void read(const std::vector<PageQuery>& queries, StoreCallback<std::vector<StoredPage>> done) override;

 private:
  using Answer = StoreSession::Answer;

  void poll();
  void take_news(const postgres::Rows& commits);
  void sweep();
  void shorten_lives();
  void tidy(postgres::Batch steps, net::Timer& again, Duration pause);

  net::Loop& loop_;
  const config::Config& config_;
  StoreSession session_;
  Listener* listener_ = nullptr;
  std::int64_t last_commit_ = 0;  // the newest commit that this node has seen
  net::Timer cap_timer_{loop_, [this] { shorten_lives(); }};
  net::Timer sweep_timer_{loop_, [this] { sweep(); }};
};

}  // namespace fanlight::channels
