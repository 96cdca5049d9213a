#pragma once

#include <deque>
#include <list>
#include <string>
#include <vector>

#include <absl/container/node_hash_map.h>

#include "drivers/postgres/session.h"

namespace fanlight::postgres {

// A pool of sessions, opened as they are needed, each lent for a whole transaction. An owner is the caller on
// whose behalf work runs. Owners take turns, and none gets more than half of the sessions, so one caller's
// slow queries keep only that caller waiting.
class Pool : Pinned {
 public:
  // A bounded pool, as used for requests, fails work as `busy` when it has waited too long or too much is
  // queued.
  enum class Waiting : char { bounded, unbounded };

  // Called when a session is free. It must not call the pool. An empty batch withdraws the work.
  using BatchMaker = absl::AnyInvocable<Batch()>;

  // Sees each result that has no error, and gives the next batch for the same connection, or an empty one.
  // It must not call the pool.
  using Sequel = absl::AnyInvocable<Batch(const BatchResult&)>;

  Pool(net::Loop& loop, const SessionOptions& options, size_t size, Waiting waiting);

  // The last batch must leave no transaction open. `done` gets its result.
  void run(const std::string& owner, BatchMaker make_batch, Callback<BatchResult> done, Sequel sequel = {});

  void forget_statements() {
    for (DatabaseSession& session : sessions_) session.forget_statements();
  }

 private:
  struct Job {
    BatchMaker make_batch;
    Callback<BatchResult> done;
    Instant deadline;
    Sequel sequel;
  };

  struct Owner {
    std::list<Job> waiting;
    size_t running = 0;
    bool is_in_line = false;
  };
  using Entry = std::pair<const std::string, Owner>;

  void queue_or_forget(Entry& entry);
  void dispatch();
  void start(Entry& entry);
  void send(Entry& entry, DatabaseSession& session, Batch batch, Job job);
  void fail_waiting(const DatabaseError& error, Instant due_by);

  net::Loop& loop_;
  bool is_bounded_;
  std::deque<DatabaseSession> sessions_;
  std::vector<DatabaseSession*> idle_;  // the most recently used last
  absl::node_hash_map<std::string, Owner> owners_;
  std::deque<Entry*> line_;
  size_t waiting_ = 0;
  net::Timer expiry_;
};

}  // namespace fanlight::postgres
