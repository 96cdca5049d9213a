#pragma once

#include <memory>

#include <span>
#include <string>

#include <boost/intrusive/list_hook.hpp>

#include "base/descriptor.h"
#include "base/fairness/owner.h"
#include "base/ip_address.h"
#include "net/loop.h"
#include "net/sockets/outbox.h"

namespace fanlight::net {

class ConnectionSet;

// One socket, plain or with TLS, owned by its worker's ConnectionSet. It feeds input to a handler, writes
// output at the end of the turn, and has no buffer or timer of its own while it is idle.
class Connection final
    : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>,
      Watch::Listener,
      Pinned {
 public:
  // Speaks a protocol on the connection. It is destroyed soon after the connection starts to close, never
  // within one of its own calls, and always before the connection.
  class Handler : Pinned {
   public:
    virtual ~Handler() = default;

    // Takes one request or frame from the front, and returns its size; 0 asks for more input.
    virtual size_t on_bytes(std::span<char> input) = 0;

    // Does what is due and returns when to be called next. May be called early.
    virtual Instant on_timer(Instant now) = 0;

    // Called after announce_output(). The handler must now send its shared ranges.
    virtual void on_collect() {}

    // Called after await_drain(), once the socket has taken all output.
    virtual void on_drained() {}

    // The peer reads too slowly, and its backlog was dropped. Say so, if the protocol can, and finish.
    virtual void on_too_slow() = 0;

    // The bytes that the handler holds of a request or message that has not arrived whole.
    [[nodiscard]] virtual size_t unfinished_size() const { return 0; }

    // The connection's input was dropped to keep under server.max_unfinished_total. Tell the peer and finish;
    // otherwise the connection is aborted.
    virtual void on_input_dropped() {}

    // The output cannot continue without a gap. Finish, so that the peer reconnects and asks for what it
    // missed.
    virtual void on_interrupted() { on_shutdown(); }

    // The budget that `setting` names is short, and this connection's owner holds most of it. Finish.
    virtual void on_evicted(std::string_view /*setting*/) { on_interrupted(); }
    // A reload has changed the channel rules. Leave the channels that they no longer allow.
    virtual void on_new_channel_rules() {}

    // The server is stopping. Finish.
    virtual void on_shutdown() = 0;

    // Whether the connection stays in use until it is closed, as a WebSocket does, unlike plain HTTP
    // requests.
    [[nodiscard]] virtual bool is_lasting() const { return false; }

    // How many channel messages may wait for a socket that takes nothing.
    [[nodiscard]] virtual size_t max_waiting_messages() const { return SIZE_MAX; }

    // How many bytes may wait for a blocked socket. `usual` is server.max_unread.
    [[nodiscard]] virtual size_t max_unread(size_t usual) const { return usual; }
  };

  Connection(ConnectionSet& set, Descriptor socket, bool from_loopback, bool is_secure);

  // Replaces the handler, which gets whatever input has not been taken yet.
  void hand_to(std::shared_ptr<Handler> handler);

  // Gives the connection a fresh handler of the kind that a newly accepted connection gets.
  void hand_back();

  // Output is queued behind all that was announced, and ignored once the connection is closing.
  void send(std::string_view bytes, std::string_view more = {});
  void send_paged(Pager pager);

  // Notes that the handler has shared output. Its on_collect() is called when this socket is about to be
  // written, or earlier if something is sent that must follow that output.
  void announce_output();
  void send(ChunkRange range);

  // For a handler that passes on another socket's input, and must not take it faster than this one writes.
  [[nodiscard]] size_t unwritten() const { return outbox_.bytes(); }
  void await_drain() { awaits_drain_ = true; }

  // Writes what is queued, half-closes, and briefly discards input so that no reset hides the last bytes.
  void finish();
  void abort();
  void interrupt() {
    if (is_open()) handler_->on_interrupted();
  }

  void evict(std::string_view setting) {
    if (is_open()) handler_->on_evicted(setting);
  }

  // Whose use of the shared budgets this connection is. Until that is known, it is an owner by itself.
  [[nodiscard]] Owner owner() const { return owner_; }
  void set_owner(Owner owner) { owner_ = owner; }

  // While held, input waits in a bounded buffer and then in the kernel's.
  void hold_input() { ++holds_; }
  void release_input();

  // Expires when the current handler is destroyed.
  [[nodiscard]] std::weak_ptr<void> lifetime() const { return handler_; }

  // Wraps a callback so that it is dropped if the handler is gone by then.
  template <class Function>
  [[nodiscard]] auto guarded(Function function) {
    return [alive = lifetime(), function = std::move(function)](auto&&... answer) mutable {
      if (const auto handler = alive.lock()) function(std::forward<decltype(answer)>(answer)...);
    };
  }

  // Like guarded(), and input is held until the callback has run.
  template <class Function>
  [[nodiscard]] auto awaiting(Function function) {
    hold_input();
    return guarded([this, function = std::move(function)](auto&&... answer) mutable {
      function(std::forward<decltype(answer)>(answer)...);
      release_input();
    });
  }

  // For input that is costly to serve: holds it, and later runs `task` and feeds it again. Connections that
  // wait like this go one at a time, and together get at most a quarter of the worker's time.
  void await_own_turn(Task task);

  // What a WebSocket's handshake has agreed on: the peer may compress its messages, and perhaps we may too.
  void agree_on_deflate(bool compresses_output) {
    inflates_ = true;
    deflates_ = compresses_output;
  }
  [[nodiscard]] bool inflates() const { return inflates_; }
  [[nodiscard]] bool deflates() const { return deflates_; }

  // Makes sure that the handler's on_timer() is called by then.
  void wake_by(Instant deadline);

  // When input last arrived. While we are not reading this is the current time, so that our own pause does
  // not count as the peer's silence.
  [[nodiscard]] Instant last_heard() const;

  // The earliest time at which the input now being fed can have arrived.
  [[nodiscard]] Instant input_since() const { return input_ ? input_->since : last_heard_; }

  [[nodiscard]] Loop& loop() const;
  [[nodiscard]] bool is_open() const { return state_ == State::open; }
  [[nodiscard]] bool is_writing() const { return !outbox_.is_empty() || is_blocked_; }
  [[nodiscard]] bool has_input_ended() const { return input_ended_; }
  [[nodiscard]] bool is_secure() const { return is_secure_; }
  [[nodiscard]] bool is_from_loopback() const { return from_loopback_; }

  // Asks the kernel. All zeros if the peer is gone.
  [[nodiscard]] IpAddress peer_address() const;

 private:
  friend class ConnectionSet;

  enum class State : char { open, finishing, lingering, closed };

  struct Input {
    std::string bytes;
    size_t taken = 0;
    Instant since;
  };

  void on_ready(Watch::Events ready) override;
  void on_timer(Instant now);
  void read();
  [[nodiscard]] bool takes_input() const;
  [[nodiscard]] bool reads() const;
  size_t feed(std::span<char> input);
  void feed_waiting_input();
  void note_unfinished();
  void shed_unfinished();
  void collect();
  void flush();
  [[nodiscard]] Outbox::Progress write_secure();
  [[nodiscard]] bool is_stalled(Instant now) const;
  void check_backlog(Instant now);
  void drop_backlog();
  void retire_handler();
  void update_watch();

  ConnectionSet& set_;
  Descriptor socket_;
  std::uint32_t holds_ = 0;
  [[no_unique_address]] Watch watch_;  // lends its padding to the small members that follow
  State state_ = State::open;
  bool from_loopback_ : 1;
  bool is_secure_ : 1;  // the set keeps the TlsStream, so that a plain connection pays nothing for it
  bool awaits_drain_ : 1 = false;
  bool input_ended_ : 1 = false;
  bool is_feeding_ : 1 = false;
  bool has_announced_ : 1 = false;
  bool is_blocked_ : 1 = false;
  bool has_unfinished_ : 1 = false;
  bool inflates_ : 1 = false;
  bool deflates_ : 1 = false;
  std::shared_ptr<Handler> handler_;
  std::unique_ptr<Input> input_;
  Outbox outbox_;
  Instant last_heard_ = loop().now();
  Instant last_progress_;  // when a blocked socket last took bytes, or when lingering began
  Instant wake_at_ = never;
  Owner owner_ = owner_named("connection", this);
};

}  // namespace fanlight::net
