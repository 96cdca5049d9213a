#pragma once

#include "drivers/postgres/connections/connections.h"

namespace fanlight::postgres {

// The use of one of the process's connections: it waits for a seat, and then dials or takes one over. Its
// owner decides what is sent, and must not destroy the link from within one of the link's callbacks.
class Link : Pinned {
 public:
  using Mode = Wire::Mode;

  struct Callbacks {
    Task on_open;
    Task on_input;                       // libpq has taken in more bytes
    Callback<DatabaseError> on_failure;  // at most once, and nothing follows it
    Task on_call;                        // the seat may have a duty; null for an owner that never rests
  };

  Link(net::Loop& loop, std::shared_ptr<Connections> connections, Purpose purpose, Callbacks callbacks);
  Link(net::Loop& loop, const std::string& url, Mode mode, Callbacks callbacks)
      : Link{loop, Connections::of(url), mode == Mode::replication ? Purpose::stream : Purpose::upkeep,
             std::move(callbacks)} {}

  [[nodiscard]] bool is_open() const { return wire_ && wire_->is_open(); }
  [[nodiscard]] Connections::Seat& seat() { return seat_; }

  // The rest may be used once the link has opened. See Wire.
  [[nodiscard]] Connection& connection() { return *connection_; }
  [[nodiscard]] bool is_outdated() const {
    return connection_->settings_version != connections_->settings_version();
  }
  [[nodiscard]] pg_conn* native() const { return wire_->native(); }
  [[nodiscard]] size_t input_size() const { return wire_->input_size(); }
  void reset_input_size() { wire_->reset_input_size(); }
  void flush() { wire_->flush(); }
  void stop_reading() { wire_->stop_reading(); }
  void fail(std::string message = {}) { wire_->fail(std::move(message)); }
  void expect_input_within(Duration patience) { wire_->expect_input_within(patience); }
  void cancel_expectation() { wire_->cancel_expectation(); }

  // Ends the link, with no callback. The connection must be idle, and goes to another seat or is closed.
  void give_back();

 private:
  void on_call();
  Async<> take_up(Connections::Grant grant);

  net::Loop& loop_;
  const std::shared_ptr<Connections> connections_;
  const Mode mode_;
  Callbacks callbacks_;
  Connections::Seat seat_;
  std::unique_ptr<Connection> connection_;
  std::optional<Wire> wire_;
  Scope opening_;
};

}  // namespace fanlight::postgres
