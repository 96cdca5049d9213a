#pragma once

#include <deque>
#include <memory>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "drivers/postgres/link.h"

namespace fanlight::postgres {

struct SessionOptions {
  std::string url;
  bool keeps_statements = true;  // false behind a pooler, where the next transaction meets another backend
  Duration patience = 30s;       // silence for this long during a batch means that the database is gone
};

// What happens outside of batches.
struct SessionEvents {
  // For a session that is told to LISTEN: the sender's process id, and the payload. Its own NOTIFY does not
  // count.
  Callback<int, std::string_view> on_notification;

  Task on_lost;  // the connection has ended, or could not be made
};

// One connection that runs batches in pipeline mode, one after another. It connects when it has work, and
// again after a failure. A batch that fails leaves no transaction open, and no plan that it made.
//
// Callbacks run later and may queue more work. They must not destroy the session, and are dropped if it is
// destroyed before they run.
class DatabaseSession : Pinned {
 public:
  DatabaseSession(net::Loop& loop, SessionOptions options, SessionEvents events = {})
      : loop_{loop}, options_{std::move(options)}, events_{std::move(events)} {}

  void run(Batch batch, Callback<BatchResult> done);
  Async<BatchResult> run(Batch batch);

  // Has the prepared statements dropped, since after a migration they may have the wrong types.
  void forget_statements() { must_forget_statements_ = true; }

  [[nodiscard]] bool is_open() const { return link_ && link_->is_open(); }

  // Whether an earlier batch began a transaction that is still alive.
  [[nodiscard]] bool is_in_transaction() const;

 private:
  struct Job {
    Batch batch;
    Callback<BatchResult> done;
  };

  // The answers that the running batch is owed, in order.
  struct Expected {
    enum class Kind : char { prepared, rows, ignored };
    Kind kind;
    const std::string* sql = nullptr;
  };

  void dial();
  void send_next();
  [[nodiscard]] bool send(const Statement& statement, Expected::Kind answer);
  void receive();
  void take(pg_result* result);
  void finish_batch();
  void fail_all(const DatabaseError& error);

  net::Loop& loop_;
  SessionOptions options_;
  SessionEvents events_;
  std::shared_ptr<Link> link_;
  std::deque<Job> jobs_;
  bool is_running_ = false;
  Instant sent_at_;
  std::deque<Expected> expected_;
  BatchResult result_;
  absl::flat_hash_map<std::string, std::string> prepared_names_;
  size_t last_name_ = 0;
  bool must_forget_statements_ = false;
};

// For commands: runs one batch on a connection and a loop of its own, and waits for it.
[[nodiscard]] BatchResult run_and_wait(const std::string& url, Batch batch);

}  // namespace fanlight::postgres
