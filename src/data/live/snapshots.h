#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "config/config.h"
#include "drivers/postgres/session.h"

namespace fanlight::data {

// An exported PostgreSQL snapshot. Other sessions can read in it for as long as it is held.
struct Snapshot {
  std::string name;
  std::uint32_t next_transaction = 0;
  std::vector<std::uint32_t> running;  // sorted

  // Whether the transaction's changes are visible in this snapshot. The transaction must be known to have
  // committed, whether before the snapshot or after it.
  [[nodiscard]] bool sees(std::uint32_t transaction) const;
};

// Holds the last two snapshots, each in an idle transaction that has no lock on any table.
class SnapshotKeeper : Pinned {
 public:
  SnapshotKeeper(net::Loop& loop, const config::DatabaseConfig& config);

  // Releases the older snapshot and takes a new one. Gives nullopt if the database cannot be reached.
  Async<std::optional<Snapshot>> take();

  // A held snapshot keeps vacuum from removing rows, so none is held longer than it is needed.
  void release_all();

 private:
  std::array<postgres::DatabaseSession, 2> holders_;
  size_t newest_ = 0;
};

}  // namespace fanlight::data
