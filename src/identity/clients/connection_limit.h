#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/callback.h"
#include "base/monitoring/metrics.h"
#include "base/pinned.h"
#include "net/sockets/connection_budget.h"

namespace fanlight::identity {

extern const Gauge connections_gauge;

// Names a client's connection uniquely among all nodes. Numbers count from 1 on each; 0 is nobody.
struct ConnectionId {
  std::uint64_t node = 0;
  std::uint64_t number = 0;

  auto operator<=>(const ConnectionId&) const = default;

  template <class State>
  friend State AbslHashValue(State state, const ConnectionId& id) {
    return State::combine(std::move(state), id.node, id.number);
  }
};

// The id in the form that clients and the application's backend see.
[[nodiscard]] std::string to_text(ConnectionId connection);
void append_text(std::string& out, ConnectionId connection);

// Counts the clients of all workers and protocols against one limit. Any thread may use it.
//
// The places are shared fairly. Their owners are tracked only once half are taken, which saves memory.
class ConnectionLimit : Pinned {
 public:
  struct Release {
    std::uint64_t number;

    void operator()(ConnectionLimit* connection_limit) const;
  };

  // One client's place, given back when it is destroyed.
  struct Slot {
    std::unique_ptr<ConnectionLimit, Release> connection_limit;

    [[nodiscard]] bool is_granted() const { return connection_limit != nullptr; }
    [[nodiscard]] ConnectionId id() const {
      return {connection_limit->node_, connection_limit.get_deleter().number};
    }
  };

  explicit ConnectionLimit(size_t limit);

  // When the server is full, this evicts a connection of an owner who has many more than `asker`, or fails.
  [[nodiscard]] Slot admit(Owner asker);
  // For a connection that has a slot and is not tracked yet. Null while the server is at most half full.
  [[nodiscard]] std::shared_ptr<net::ConnectionBudget::Holding> track(net::Connection& connection);
  [[nodiscard]] size_t limit() const { return limit_; }
  [[nodiscard]] size_t in_use() const { return slots_in_use_; }
  [[nodiscard]] std::uint64_t node() const { return node_; }

  // Call it before any worker runs. The observer is called on the thread that gives a slot back.
  void observe(Callback<ConnectionId> on_release) { on_release_ = std::move(on_release); }

  // The server is stopping, and admits nobody more.
  void close() { is_closed_ = true; }
  [[nodiscard]] bool is_closed() const { return is_closed_; }

 private:
  size_t limit_;
  std::uint64_t node_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<size_t> slots_in_use_ = 0;
  std::atomic<std::uint64_t> admitted_ = 0;
  Callback<ConnectionId> on_release_;
  net::ConnectionBudget places_{limit_, "server.max_connections"};
};

}  // namespace fanlight::identity
