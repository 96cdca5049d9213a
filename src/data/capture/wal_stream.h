#pragma once

#include <deque>
#include <string>

#include "data/capture/pgoutput.h"
#include "drivers/postgres/connections/link.h"

namespace fanlight::data {

// One replication connection with a temporary slot, which PostgreSQL drops when the connection ends. It
// cannot be used again after a failure. Its callbacks must not destroy it.
class WalStream : Pinned {
 public:
  struct Callbacks {
    Task on_start;  // each transaction that commits from now on will be reported
    Callback<Commit> on_commit;
    Task on_progress;  // position() has grown
    Callback<postgres::DatabaseError> on_failure;
  };

  WalStream(net::Loop& loop, const std::string& url, const ChangeRoutes& routes, Callbacks callbacks);

  [[nodiscard]] bool has_started() const { return has_started_; }
  [[nodiscard]] Lsn position() const { return decoder_.position(); }

  // Asks the server for its position, which it otherwise sends only when it runs out of work.
  void ask_position() { confirm(true); }

  // A statement, for any connection, that returns a WAL position. The stream is sure to reach that position,
  // and by then has reported every transaction that was visible before the statement ran.
  [[nodiscard]] static postgres::Statement horizon_query();
  [[nodiscard]] static Lsn read_horizon(const postgres::Rows& rows);

  // check_slot() gives a statement, for any connection, that returns a row if the slot holds too much WAL.
  [[nodiscard]] bool is_slot_check_due(Instant now) const;
  [[nodiscard]] postgres::Statement check_slot(Instant now);

 private:
  void send_command();
  void read_answers();
  void read_stream();
  void pause_in_flood();
  void confirm(bool wants_reply);

  Callbacks callbacks_;
  PgoutputDecoder decoder_;
  std::string slot_;
  Instant slot_checked_at_;
  Lsn slot_checked_position_ = 0;
  std::deque<std::string> commands_;
  bool has_started_ = false;
  postgres::Link link_;
  net::Timer heartbeat_;
  net::Timer pause_;
  Instant window_end_;
  int short_reads_ = 0;
  bool has_paused_ = false;
};

}  // namespace fanlight::data
