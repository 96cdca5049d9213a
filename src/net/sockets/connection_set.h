#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>
#include <boost/intrusive/list.hpp>

#include "base/monitoring/metrics.h"
#include "config/config.h"
#include "net/sockets/connection.h"
#include "net/tls/tls_handshakes.h"

namespace fanlight::net {

extern const Counter slow_disconnects_total;

// One worker's connections, and what they share: the read buffer, the timer, the flush at the end of each
// turn, and the cap on unread output.
class ConnectionSet : Pinned {
 public:
  using HandlerFactory = std::function<std::shared_ptr<Connection::Handler>(Connection&)>;

  ConnectionSet(Loop& loop, const config::ServerConfig& config, HandlerFactory make_handler);

  // Takes an accepted socket.
  void adopt(Descriptor socket, bool from_loopback);

  // Sockets that are accepted from now on must speak TLS, and are shown this certificate.
  void require_tls(TlsContext context) { tls_ = std::move(context); }

  // Takes a socket that is ready for use, and its stream if it has one. Drops them if the server is stopping.
  void adopt(Descriptor socket, std::unique_ptr<TlsStream> stream, bool from_loopback,
             const HandlerFactory& make_handler);

  // Asks the lasting connections to finish, spread evenly over `time`. Requests are still served.
  void drain(Duration time, Task done);

  // Calls on_new_channel_rules() on the handler of every open connection.
  void announce_new_channel_rules();

  // Takes no more requests, from these connections or from new ones.
  void stop_input();

  // Asks every connection to finish, and cuts those that have not within `grace`.
  void shut_down(Duration grace, Task when_empty);

  [[nodiscard]] TlsHandshakes& handshakes() { return handshakes_; }
  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] const config::ServerConfig& config() const { return config_; }

 private:
  friend class Connection;

  using Queue = boost::intrusive::list<Connection, boost::intrusive::constant_time_size<false>>;

  [[nodiscard]] std::span<char> read_buffer() { return read_buffer_; }
  [[nodiscard]] std::unique_ptr<TlsStream>& stream_of(const Connection& connection) {
    return streams_[connection.socket_.number()];
  }
  void queue_answer(Connection& connection);
  void queue_delivery(Connection& connection);
  void queue_own_turn(Task task);
  void give_own_turn();
  void queue_turn_end();
  void note_blocked(Connection& connection, bool is_blocked);
  void schedule(Connection& connection, Instant deadline);
  void remove(Connection& connection);
  void finish_turn();
  [[nodiscard]] bool may_gather_answers();
  static size_t write_first(Queue& queue);
  void shed_backlogs();
  void wake_due();

  Loop& loop_;
  const config::ServerConfig& config_;
  HandlerFactory make_handler_;
  absl::flat_hash_set<std::unique_ptr<Connection>> all_;
  std::optional<TlsContext> tls_;
  std::vector<std::unique_ptr<TlsStream>> streams_;  // by descriptor
  TlsHandshakes handshakes_;
  absl::flat_hash_set<Connection*> blocked_;
  Queue answers_;     // written when the turn ends, unless more are about to follow
  Queue deliveries_;  // written in order, over as many turns as it takes
  std::deque<Task> own_turns_;
  Instant next_own_turn_;
  absl::btree_set<std::pair<Instant, Connection*>> deadlines_;
  std::vector<char> read_buffer_;
  size_t reported_unread_ = 0;
  Instant last_turn_end_;
  size_t gathering_turns_ = 0;
  bool is_turn_end_queued_ = false;
  bool is_stopping_ = false;
  Task when_empty_;
  Timer timer_;
  Timer own_turn_timer_;
  Timer grace_timer_;
  std::optional<Timer> drain_timer_;
};

}  // namespace fanlight::net
