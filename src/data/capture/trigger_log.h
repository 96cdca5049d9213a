#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "data/capture/commit_builder.h"

namespace fanlight::data {

// Reads what triggers wrote to fanlight.changes. Ids and times commit out of order, so its cursor is a
// snapshot: each poll returns the transactions that the last could not see. It does no I/O.
class TriggerLog {
 public:
  struct Outcome {
    bool has_gap = false;  // changes before this poll may be lost; true of the first
    std::vector<Commit> commits;
  };

  // One poll at a time, as part of a transaction. It also keeps the triggers logging, and may ask the next
  // writer for a NOTIFY.
  [[nodiscard]] postgres::Statement poll(const ChangeRoutes& routes, Instant now, bool asks_for_wake_up);
  [[nodiscard]] Outcome take(const postgres::Rows& rows, const ChangeRoutes& routes, Instant now);

  // After a poll that failed, or before a pause.
  void reset() {
    last_.reset();
    aging_snapshots_.clear();
  }

  [[nodiscard]] bool is_following() const { return last_.has_value(); }

  // A statement that deletes what every node has read or given up on, when one is due.
  [[nodiscard]] std::optional<postgres::Statement> pruning(Instant now);

 private:
  struct Cursor {
    std::string snapshot;
    std::string origin;      // differs if the log was emptied or the connection is another
    std::int64_t clock = 0;  // the database's, in seconds
    Instant asked_at;
  };

  std::optional<Cursor> last_;
  Instant asked_at_;
  Instant renewed_at_;
  std::deque<std::pair<Instant, std::string>> aging_snapshots_;
};

}  // namespace fanlight::data
