#pragma once

#include <memory>
#include <optional>
#include <string>

#include "drivers/postgres/connections/address.h"
#include "drivers/postgres/errors.h"
#include "net/loop.h"

struct pg_conn;

namespace fanlight::postgres {

// A non-blocking libpq connection on a loop. It connects, moves bytes, and notices when the connection ends.
// Its owner decides what is sent, and must not destroy the wire from within one of the wire's callbacks.
class Wire final : net::Watch::Listener, Pinned {
 public:
  enum class Mode : char { sql, replication };

  enum class Cause : char {
    other,
    full,     // the server takes no more connections
    silence,  // an open connection stopped answering
  };

  struct Finish {
    void operator()(pg_conn* connection) const;
  };
  using Native = std::unique_ptr<pg_conn, Finish>;

  struct Callbacks {
    Task on_open;                        // may be null
    Task on_input;                       // libpq has taken in more bytes
    Callback<DatabaseError> on_failure;  // at most once, and nothing follows it
  };

  Wire(net::Loop& loop, const Address& address, Mode mode, Callbacks callbacks);

  // Takes over the connection that another wire, on any loop, has given up.
  Wire(net::Loop& loop, Native native, Callbacks callbacks);
  [[nodiscard]] Native detach();

  [[nodiscard]] bool is_open() const { return state_ == State::open; }
  [[nodiscard]] pg_conn* native() const { return native_.get(); }

  [[nodiscard]] Cause cause() const { return cause_; }  // of its failure
  [[nodiscard]] Instant heard_at() const { return heard_at_; }

  // Roughly how many bytes have come since the last reset.
  [[nodiscard]] size_t input_size() const { return input_size_; }
  void reset_input_size() { input_size_ = reads_ = 0; }

  // Call after handing libpq anything to send.
  void flush();

  // Takes no input until the next flush().
  void stop_reading() {
    if (is_open()) watch_->want({});
  }

  // Ends the wire, and calls on_failure later. The error is `message`, which must be safe to log, or libpq's
  // last message if that is empty.
  void fail(std::string message = {});
  void fail_for_silence();

  // Fails the wire after `patience`, unless this or cancel_expectation() is called before then.
  void expect_input_within(Duration patience);
  void cancel_expectation();

 private:
  enum class State : char { dialling, open, ended };

  [[nodiscard]] static Native start_connecting(const std::string& url, Mode mode);
  Async<> dial(std::string url, Mode mode);
  void stop_watching();
  void on_ready(net::Watch::Events ready) override;
  void continue_dialling(int status);
  [[nodiscard]] bool dial_next_address();
  [[nodiscard]] bool consume_input();
  void on_timer();

  net::Loop& loop_;
  Callbacks callbacks_;
  bool hides_errors_ = false;
  Cause cause_ = Cause::other;
  Instant heard_at_;
  State state_ = State::dialling;
  size_t reads_ = 0;
  size_t input_size_ = 0;
  std::string failure_;
  Native native_;
  // A duplicate of libpq's socket. libpq closes its own when the connection fails, and another thread may be
  // given that number before the watch has ended.
  Descriptor watched_;
  std::optional<net::Watch> watch_;
  net::Timer timer_{loop_, [this] { on_timer(); }};
  Scope dialling_;
};

}  // namespace fanlight::postgres
