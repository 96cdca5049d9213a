#pragma once

#include <map>
#include <set>

#include "data/live/subscriptions/registry.h"
#include "data/read/reader.h"
#include "drivers/postgres/pool.h"

namespace fanlight::data {

// Reads live queries whole, which is always right. A read takes the snapshot that is the present one when it
// starts, so changes gather while it waits, and one that a later change concerns is followed by another.
class ReadLane : Pinned {
 public:
  struct Callbacks {
    Callback<LiveQuery&> on_result;
    Callback<LiveQuery&, ReadFailure, Round> on_failure;
    Task on_idle;
  };

  ReadLane(net::Loop& loop, const config::Config& config, const CurrentSnapshot& current, Registry& registry,
           RowStore& store, Callbacks callbacks);

  // `total` is the query's total in the present snapshot, if that is known.
  void read(LiveQuery& query, std::optional<std::uint64_t> total = {});

  [[nodiscard]] bool is_idle() const { return attempts_ == 0; }
  void forget_statements() { pool_.forget_statements(); }

 private:
  struct Attempt;

  struct Lock {
    std::set<std::string> met_by;  // users, since the last read that got through
    Instant last_met;
  };

  [[nodiscard]] postgres::Batch start(Attempt& attempt);
  void finish(const Attempt& attempt, const postgres::BatchResult& result);
  void accept(const Attempt& attempt, Reading reading);
  void end_attempt();
  [[nodiscard]] bool is_locked(const Shape& shape);

  const config::Config& config_;
  const CurrentSnapshot& current_;
  Registry& registry_;
  RowStore& store_;
  Callbacks callbacks_;
  postgres::Pool pool_;
  size_t attempts_ = 0;
  std::map<std::string, Lock> locks_;  // by a shape's version, which stands for its tables
};

}  // namespace fanlight::data
