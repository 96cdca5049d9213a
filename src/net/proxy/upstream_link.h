#pragma once

#include "base/sizes.h"
#include "net/sockets/connection.h"

namespace fanlight::net {

// One direction of a relay takes this much at a time, and pauses while as much waits to be written. The two
// together stay below the backlog at which a connection stops reading, so neither direction waits for the
// other.
inline constexpr size_t relay_piece = 64 * kilobyte;

// One end of a relay. It pauses its source instead of falling behind, so no limit on its backlog applies.
class RelayEnd : public Connection::Handler {
  [[nodiscard]] size_t max_unread(size_t /*usual*/) const final { return SIZE_MAX; }
};

// Pauses and resumes a connection's input. Unlike hold_input(), repeated calls do not add up.
class InputValve {
 public:
  explicit InputValve(Connection& connection) : connection_{connection} {}

  // Pauses input. Returns 0, so that on_bytes() can end with `return valve.close()`.
  size_t close() {
    if (!std::exchange(is_closed_, true)) connection_.hold_input();
    return 0;
  }

  // Resumes input. Any that was waiting is fed to the handler before this returns.
  void open() {
    if (std::exchange(is_closed_, false)) connection_.release_input();
  }

 private:
  Connection& connection_;
  bool is_closed_ = false;
};

// A connection to an upstream. It serves one User at a time, and closes itself after `idle_life` without one.
class UpstreamLink final : public RelayEnd {
 public:
  class User {
   public:
    virtual size_t on_upstream_bytes(std::string_view input) = 0;
    virtual void on_upstream_drained() = 0;

    // The link is gone. It was orderly if the upstream closed it and all its bytes were taken.
    virtual void on_upstream_end(bool is_orderly) = 0;

   protected:
    ~User() = default;
  };

  explicit UpstreamLink(Connection& connection) : connection_{connection}, valve_{connection} {}
  ~UpstreamLink() override {
    if (user_ != nullptr) user_->on_upstream_end(connection_.has_input_ended() && !is_cut_);
  }

  void attach(User& user) { user_ = &user; }
  void detach() {
    user_ = nullptr;
    idle_until_ = connection_.loop().now() + idle_life;
    connection_.wake_by(idle_until_);
  }

  [[nodiscard]] Connection& connection() const { return connection_; }
  [[nodiscard]] InputValve& valve() { return valve_; }

 private:
  // Shorter than the 5 s after which Node and many other servers close an idle connection, so that few
  // requests are sent on a link that is closing.
  static constexpr Duration idle_life = 4s;

  size_t on_bytes(std::span<char> input) override {
    const size_t taken = user_ != nullptr ? user_->on_upstream_bytes({input.data(), input.size()}) : 0;
    if (taken == 0 && user_ == nullptr) connection_.abort();
    is_cut_ = taken < input.size();
    return taken;
  }

  Instant on_timer(Instant now) override {
    if (user_ != nullptr) return never;
    if (now >= idle_until_) connection_.finish();
    return idle_until_;
  }

  void on_drained() override {
    if (user_ != nullptr) user_->on_upstream_drained();
  }

  void on_too_slow() override { connection_.abort(); }
  void on_shutdown() override { connection_.abort(); }

  Connection& connection_;
  InputValve valve_;
  User* user_ = nullptr;
  bool is_cut_ = false;
  Instant idle_until_ = connection_.loop().now() + idle_life;
};

}  // namespace fanlight::net
