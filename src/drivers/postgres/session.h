#pragma once

#include <deque>
#include <memory>
#include <string>

#include "drivers/postgres/connections/link.h"

namespace fanlight::postgres {

// How long a session keeps its connection.
enum class Tenure : char {
  transaction,  // between transactions it may go to others, unless the session has run LISTEN
  connection,   // until it fails
  backend,      // the same, and its batches leave state there, so they fail behind a transaction pooler
};

struct SessionOptions {
  std::string url;
  bool keeps_statements = true;  // it never does behind a transaction pooler
  Duration patience = 30s;       // silence for this long during a batch means that the database is gone
  Purpose purpose = Purpose::upkeep;
  Tenure tenure = Tenure::transaction;
};

// What happens outside of batches.
struct SessionEvents {
  // For a session that is told to LISTEN: the sender's process id, and the payload. Its own NOTIFY does not
  // count. Behind a transaction pooler LISTEN is left out, and nothing comes.
  Callback<int, std::string_view> on_notification;

  Task on_lost;  // the connection has ended, or could not be made

  // The outcome of connect(): nothing, or why there is no connection.
  Callback<const std::optional<DatabaseError>&> on_connected;
};

// Runs batches in pipeline mode, one after another. It gets one of the process's Connections when it has
// work, and again after a failure. A batch that fails leaves no transaction open, and no plan that it made.
//
// Callbacks run later and may queue more work. They must not destroy the session, and are dropped if it is
// destroyed before they run.
class DatabaseSession : Pinned {
 public:
  DatabaseSession(net::Loop& loop, SessionOptions options, SessionEvents events = {})
      : loop_{loop},
        options_{std::move(options)},
        events_{std::move(events)},
        connections_{Connections::of(options_.url)} {}

  void run(Batch batch, Callback<BatchResult> done);
  Async<BatchResult> run(Batch batch);

  // Gets a connection before there is work for it. The session must not be open.
  void connect();
  [[nodiscard]] bool is_connecting() const { return is_connecting_; }

  // Has the prepared statements dropped, since after a migration they may have the wrong types.
  void forget_statements();

  [[nodiscard]] bool is_open() const { return link_ && link_->is_open(); }

  // False until a connection has shown otherwise.
  [[nodiscard]] bool is_pooled() const { return connections_->pooling() == Pooling::transactions; }

  // Whether an earlier batch began a transaction that is still alive.
  [[nodiscard]] bool is_in_transaction() const;

 private:
  struct Job {
    Batch batch;  // empty for a ping
    Callback<BatchResult> done;
  };

  // The answers that the running batch is owed, in order.
  struct Expected {
    enum class Kind : char { prepared, rows, ignored };
    Kind kind;
    const std::string* sql = nullptr;
  };

  void on_open();
  void proceed();
  [[nodiscard]] Connections::Tie tie() const;
  void rest();
  void fulfil(Connections::Duty duty);
  void take_census();
  void drop_link();
  void send_next();
  [[nodiscard]] bool send(const Statement& statement, Expected::Kind answer);
  void receive();
  void take(pg_result* result);
  void finish_batch();
  void fail_all(const DatabaseError& error);

  net::Loop& loop_;
  SessionOptions options_;
  SessionEvents events_;
  std::shared_ptr<Connections> connections_;
  std::unique_ptr<Link> link_;
  std::vector<std::unique_ptr<Link>> ended_links_;
  net::Timer sweeper_{loop_, [this] { ended_links_.clear(); }};
  bool is_connecting_ = false;
  bool is_listening_ = false;
  bool was_in_transaction_ = false;  // when the last batch ended
  std::deque<Job> jobs_;
  bool is_running_ = false;
  Instant sent_at_;
  std::deque<Expected> expected_;
  BatchResult result_;
};

// For commands: runs one batch on a connection and a loop of its own, and waits for it.
[[nodiscard]] BatchResult run_and_wait(const std::string& url, Batch batch);

}  // namespace fanlight::postgres
