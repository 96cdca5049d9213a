#pragma once

#include <memory>
#include <optional>

#include <absl/container/flat_hash_set.h>

#include "data/live/subscriptions/shape.h"
#include "data/live/subscriptions/subscriber.h"
#include "data/live/subscriptions/window.h"

namespace fanlight::data {

// Rounds count from 1. Each takes one snapshot and deals with the commits that it is the first to see.
using Round = std::uint64_t;

// The newest snapshot whose commits have all been matched with the live queries that they concern.
struct CurrentSnapshot {
  Round round = 0;
  std::string snapshot;  // empty while there is none
};

// One shape for one identity. Its result is read once, however many subscribers it has. Work that is under
// way may keep it alive after its last subscriber has left.
struct LiveQuery : std::enable_shared_from_this<LiveQuery> {
  enum class Reading : char { no, queued, running, running_but_outdated };

  [[nodiscard]] bool is_abandoned() const { return subscribers.empty(); }
  [[nodiscard]] const Query& query() const { return **shape->query; }

  // Whether a large total may be sent again without being counted again.
  [[nodiscard]] bool may_reuse_total(const config::LiveConfig& config) const;

  // Offers a result that was read in `round` to the subscribers that joined before that round began.
  void publish(const PageResult& result, Round round) const;

  std::shared_ptr<const Shape> shape;
  identity::IdentityPtr identity;
  absl::flat_hash_set<SubscriberPtr> subscribers;

  // While no read is queued or running, these are exactly the result in the current snapshot.
  PagePtr page;      // null before the first result and after a failure
  WindowPtr window;  // null unless the page can be patched
  std::optional<Clause> policy_clause;

  std::optional<std::uint64_t> known_total;  // for the queued read, which then need not count
  WallTime counted_at;
  Instant recheck_at = never;
  Instant unprobed_until;
  Instant locked_since = never;
  Reading reading = Reading::no;
  bool is_refused = false;  // malformed, or a collection is closed; lasts until a migration
  bool is_invalidated = false;
  bool skips_next_count = false;
  bool clause_is_outdated = false;    // the running read's policy clause must not be used
  bool has_no_clause = false;         // reading the policy clause failed
  bool has_tried_new_schema = false;  // since its last result
  std::uint8_t failures = 0;          // consecutive failed reads
};

using LiveQueryPtr = std::shared_ptr<LiveQuery>;

// The rows of the window that are the query's page.
[[nodiscard]] std::vector<RowPtr> page_rows(const Query& query, const Window& window);

}  // namespace fanlight::data
