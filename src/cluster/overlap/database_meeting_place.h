#pragma once

#include <atomic>

#include "cluster/overlap/meeting_place.h"
#include "drivers/postgres/session.h"

namespace fanlight::cluster {

// Each node makes itself visible in the database by the advisory locks of one session, and sends its notes
// with NOTIFY. That needs no privilege and no table, and no statement while a node is alone. A node's name is
// its session's process id.
//
// This class also finds out which node came first, by one more lock. A node without a cluster takes it
// exclusively and the nodes of a cluster share it, so an unrelated node that comes later cannot get it. Of
// two clusters, the later one also counts as not first.
class DatabaseMeetingPlace final : public MeetingPlace {
 public:
  DatabaseMeetingPlace(net::Loop& loop, const config::Config& config, channels::NodeCard own);

  void enter(Listener& listener) override;
  void look() override;
  void tell(std::string note) override;
  [[nodiscard]] bool wants_looks() const override { return refused_since_ != never; }

  // Whether another node has been first for longer than a rolling deploy takes. Any thread may call it.
  [[nodiscard]] bool is_split() const { return is_split_; }

 private:
  void run(postgres::Batch batch, Callback<const std::vector<postgres::Rows>&> done);
  [[nodiscard]] postgres::Statement claim_to_be_first() const;
  void note_whether_first(bool is_first);

  const net::Loop& loop_;
  const config::ClusterConfig& config_;
  const channels::NodeCard own_;
  Listener* listener_ = nullptr;
  postgres::DatabaseSession session_;
  Instant refused_since_ = never;
  std::atomic<bool> is_split_ = false;
};

}  // namespace fanlight::cluster
