#include "net/sockets/connection_set.h"

#include <algorithm>

#include "base/fairness/fair_share.h"
#include "net/http/http.h"

namespace fanlight::net {

const Counter slow_disconnects_total{"fanlight_slow_disconnects_total",
                                     "Connections closed because they read too slowly."};

namespace {

const Gauge unread_bytes{"fanlight_unread_bytes", "Memory held by output that sockets have not taken yet."};
const Gauge slow_readers{"fanlight_slow_readers", "Connections whose socket is full, so that output waits."};
const Histogram queue_bytes{"fanlight_queue_bytes",
                            "The longest output queue of each turn of a worker, before it is written.",
                            {256, 4096, 65536, 262144, 1048576, 4194304, 16777216, 67108864}};

const Counter tls_handshakes_total{"fanlight_tls_handshakes_total", "TLS handshakes that clients completed."};
const Counter tls_failures_total{"fanlight_tls_failures_total",
                                 "Connections that ended before their TLS handshake did."};

// A large fan-out pauses for new input after this many sockets. Others' requests need not wait for all of it,
// and the sockets still to come get the newer messages in the same write, which halves the worst latency.
constexpr size_t deliveries_per_turn = 128;

// With writes this long there is no pause, so that publishers cannot outrun the writing.
constexpr size_t long_write = 16 * kilobyte;

// A busy worker serves each socket one of its pipelined requests in a turn. Their answers wait for each other
// for so many turns, and then share a write.
constexpr size_t max_gathering_turns = 16;
constexpr auto shortest_busy_turn = 1ms;

// After a connection's own turn, other work gets so many times as long before the next one.
constexpr int pause_per_own_turn = 3;

// Deadlines are rounded up to this, so that many connections share one wake-up.
using TimerStep = std::chrono::duration<long, std::ratio<1, 50>>;

// For a client that speaks in the clear to a port with TLS.
class ClearTextRefusal final : public Connection::Handler {
 public:
  explicit ClearTextRefusal(Connection& connection) : connection_{connection} {}

  size_t on_bytes(std::span<char> input) override {
    const auto refusal =
        HttpResponse::text(400, "this port speaks TLS; use https:// or wss://").with("Connection", "close");
    connection_.send(refusal.head(), refusal.body);
    connection_.finish();
    return input.size();
  }

  // No deadline is needed, since this handler is made only once input has arrived.
  Instant on_timer(Instant /*now*/) override { return never; }
  void on_too_slow() override { connection_.abort(); }
  void on_shutdown() override { connection_.abort(); }

 private:
  Connection& connection_;
};

}  // namespace

ConnectionSet::ConnectionSet(Loop& loop, const config::ServerConfig& config, HandlerFactory make_handler)
    : loop_{loop},
      config_{config},
      make_handler_{std::move(make_handler)},
      handshakes_{loop, [this] { return !deliveries_.empty(); }},
      read_buffer_(Chunk::full_size),
      timer_{loop, [this] { wake_due(); }},
      own_turn_timer_{loop, [this] { give_own_turn(); }},
      grace_timer_{loop, [this] { std::ranges::for_each(all_, &Connection::abort); }} {}

void ConnectionSet::adopt(Descriptor socket, bool from_loopback) {
  if (!tls_) return adopt(std::move(socket), nullptr, from_loopback, make_handler_);
  auto stream = TlsStream::accept(*tls_, socket.number());
  handshakes_.start(std::move(socket), std::move(stream), config_.read_timeout,
                    [this, from_loopback](Descriptor ready, Result<std::unique_ptr<TlsStream>> shaken) {
                      const bool is_secure = shaken && *shaken;
                      (is_secure ? tls_handshakes_total : tls_failures_total).add();
                      if (is_secure)
                        return adopt(std::move(ready), std::move(*shaken), from_loopback, make_handler_);
                      if (shaken)
                        adopt(std::move(ready), nullptr, from_loopback, [](Connection& connection) {
                          return std::make_shared<ClearTextRefusal>(connection);
                        });
                    });
}

void ConnectionSet::adopt(Descriptor socket, std::unique_ptr<TlsStream> stream, bool from_loopback,
                          const HandlerFactory& make_handler) {
  if (is_stopping_) return;
  Connection& connection =
      **all_.insert(std::make_unique<Connection>(*this, std::move(socket), from_loopback, stream != nullptr))
            .first;
  if (stream) {
    streams_.resize(std::max<size_t>(streams_.size(), connection.socket_.number() + 1));
    stream_of(connection) = std::move(stream);
  }
  connection.hand_to(make_handler(connection));
}

void ConnectionSet::announce_new_channel_rules() {
  for (const auto& connection : all_) {
    if (!connection->is_open()) continue;
    loop_.post(connection->guarded([&each = *connection] {
      if (each.is_open()) each.handler_->on_new_channel_rules();
    }));
  }
}

void ConnectionSet::drain(Duration time, Task done) {
  std::vector<Task> closers;
  for (const auto& connection : all_) {
    if (!connection->is_open() || !connection->handler_->is_lasting()) continue;
    closers.emplace_back(connection->guarded([&each = *connection] {
      if (each.is_open()) each.handler_->on_shutdown();
    }));
  }
  const auto count = static_cast<double>(closers.size());
  drain_timer_.emplace(loop_, [this, time, count, end = loop_.now() + time, closers = std::move(closers),
                               done = std::move(done)]() mutable {
    const double share_left = to_seconds(end - loop_.now()) / to_seconds(time + 1ms);
    for (; !closers.empty() && static_cast<double>(closers.size() - 1) >= share_left * count;
         closers.pop_back())
      closers.back()();
    if (!closers.empty()) return;
    drain_timer_->stop();
    loop_.post(std::move(done));
  });
  drain_timer_->repeat(Duration{TimerStep{1}});
}

void ConnectionSet::stop_input() {
  is_stopping_ = true;
  std::ranges::for_each(all_, &Connection::hold_input);
}

void ConnectionSet::shut_down(Duration grace, Task when_empty) {
  if (all_.empty()) return loop_.post(std::move(when_empty));
  when_empty_ = std::move(when_empty);
  grace_timer_.start(grace);
  for (const auto& connection : all_) {
    if (connection->is_open()) connection->handler_->on_shutdown();
  }
}

void ConnectionSet::queue_answer(Connection& connection) {
  connection.unlink();
  answers_.push_back(connection);
  queue_turn_end();
}

void ConnectionSet::queue_delivery(Connection& connection) {
  if (connection.is_linked()) return;
  deliveries_.push_back(connection);
  queue_turn_end();
}

void ConnectionSet::queue_own_turn(Task task) {
  own_turns_.push_back(std::move(task));
  if (own_turns_.size() == 1)
    own_turn_timer_.start(std::chrono::ceil<Duration>(next_own_turn_ - monotonic_now()));
}

void ConnectionSet::give_own_turn() {
  const Instant began = monotonic_now();
  own_turns_.front()();
  own_turns_.pop_front();
  const auto pause = pause_per_own_turn * (monotonic_now() - began);
  next_own_turn_ = monotonic_now() + pause;
  if (!own_turns_.empty()) own_turn_timer_.start(std::chrono::ceil<Duration>(pause));
}

void ConnectionSet::queue_turn_end() {
  if (!std::exchange(is_turn_end_queued_, true)) loop_.at_turn_end([this] { finish_turn(); });
}

void ConnectionSet::note_blocked(Connection& connection, bool is_blocked) {
  if (is_blocked) {
    blocked_.insert(&connection);
  } else {
    blocked_.erase(&connection);
  }
  slow_readers.add(is_blocked ? 1 : -1);
  queue_turn_end();
}

size_t ConnectionSet::write_first(Queue& queue) {
  Connection& connection = queue.front();
  queue.pop_front();
  // With thousands of sockets, each connection is a cache miss. Prefetch the next one during this write.
  if (!queue.empty()) {
    __builtin_prefetch(queue.front().handler_.get());
    __builtin_prefetch(&queue.front().outbox_);
  }
  connection.collect();
  const size_t size = connection.outbox_.bytes();
  connection.is_blocked_ ? connection.check_backlog(connection.loop().now()) : connection.flush();
  return size;
}

bool ConnectionSet::may_gather_answers() {
  const Instant now = monotonic_now();
  const bool is_busy = now - std::exchange(last_turn_end_, now) >= shortest_busy_turn;
  gathering_turns_ = is_busy && gathering_turns_ < max_gathering_turns ? gathering_turns_ + 1 : 0;
  return gathering_turns_ > 0;
}

void ConnectionSet::finish_turn() {
  is_turn_end_queued_ = false;
  size_t longest = 0;
  Queue answers;
  answers.swap(answers_);
  const bool may_gather = may_gather_answers();
  while (!answers.empty()) {
    Connection& next = answers.front();
    if (may_gather && next.is_open() && next.holds_ > 0 && next.input_ && next.outbox_.bytes() < long_write) {
      queue_answer(next);
    } else {
      longest = std::max(longest, write_first(answers));
    }
  }
  for (size_t writes = 0; !deliveries_.empty(); ++writes) {
    if (writes >= deliveries_per_turn && longest < long_write) {
      queue_turn_end();
      break;
    }
    longest = std::max(longest, write_first(deliveries_));
  }
  if (longest > 0) queue_bytes.observe(static_cast<double>(longest));
  if (!blocked_.empty() || reported_unread_ > 0) shed_backlogs();
}

void ConnectionSet::shed_backlogs() {
  const auto is_over_cap = [this] {
    const size_t unread = blocked_.empty() ? 0 : unread_memory;
    unread_bytes.add(static_cast<double>(unread) -
                     static_cast<double>(std::exchange(reported_unread_, unread)));
    // Shed only if the total is over the cap and this worker holds more than its share of the cap.
    return unread_bytes.value() > config_.max_unread_total &&
           unread > config_.max_unread_total / config_.threads;
  };
  if (!is_over_cap()) return;
  std::vector<Connection*> victims{blocked_.begin(), blocked_.end()};
  std::ranges::sort(victims, std::greater{}, &Connection::unwritten);
  victims = in_order_of_eviction(victims, &Connection::owner, &Connection::unwritten);
  // Stalled sockets come twice: the first pass drops their backlog and tells them, and the second aborts
  // them. Only then is a socket that is catching up touched.
  std::vector<Connection*> stalled;
  std::ranges::copy_if(victims, std::back_inserter(stalled),
                       [now = loop_.now()](Connection* each) { return each->is_stalled(now); });
  for (const auto* round : {&stalled, &stalled, &victims}) {
    for (Connection* connection : *round) {
      connection->drop_backlog();
      if (!is_over_cap()) return;
    }
  }
}

void ConnectionSet::schedule(Connection& connection, Instant deadline) {
  deadlines_.erase({connection.wake_at_, &connection});
  connection.wake_at_ = std::chrono::ceil<TimerStep>(deadline);
  if (deadlines_.empty() || connection.wake_at_ < deadlines_.begin()->first) {
    timer_.start(std::chrono::ceil<Duration>(connection.wake_at_ - loop_.now()));
  }
  deadlines_.insert({connection.wake_at_, &connection});
}

void ConnectionSet::wake_due() {
  const Instant now = loop_.now();
  std::vector<Connection*> due;
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    due.push_back(deadlines_.begin()->second);
    due.back()->wake_at_ = never;
    deadlines_.erase(deadlines_.begin());
  }
  for (Connection* connection : due) connection->on_timer(now);
  if (!deadlines_.empty()) timer_.start(std::chrono::ceil<Duration>(deadlines_.begin()->first - now));
}

void ConnectionSet::remove(Connection& connection) {
  deadlines_.erase({connection.wake_at_, &connection});
  if (connection.is_blocked_) note_blocked(connection, false);
  connection.is_blocked_ = false;
  connection.unlink();
  // Posted, so that the connection is destroyed after its handler, whose destruction was posted earlier.
  loop_.post([this, &connection] {
    if (connection.is_secure_) stream_of(connection).reset();
    all_.erase(&connection);
    if (all_.empty() && when_empty_) std::exchange(when_empty_, nullptr)();
  });
}

}  // namespace fanlight::net
