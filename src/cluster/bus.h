#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/btree_map.h>

#include "base/json.h"
#include "channels/broker.h"
#include "net/loop.h"

namespace fanlight::cluster {

using NodeId = std::uint64_t;

// What nodes tell each other travels on one channel of the backend, which gives it one order. A node numbers
// its own messages and sends one at a time, until that is stored; so the others can tell what they missed.
//
// Every message renews its sender's lease. Leases are timed in a node's own heartbeats as they come back, so
// neither an outage nor a pause of its own makes it give up on the others.
class Bus final : channels::Broker::Receiver, Pinned {
 public:
  // Fills one key of the messages. It hears this node as it hears any other.
  class Part {
   public:
    [[nodiscard]] virtual bool has_news() const = 0;

    // Appends one JSON value, of about `room` bytes at most.
    virtual void write(std::string& message, size_t room) = 0;

    // For every message; the value is missing if the node had no news.
    virtual void read(NodeId node, Json value) = 0;

    // Comes before the first message that follows a hole. The node may be new to us.
    virtual void on_missed(NodeId node) = 0;

    // It has stopped, or its lease has run out. It may come back, after a hole.
    virtual void on_gone(NodeId node, NodeId said_by) = 0;

    // How long at most the goodbye should still wait for this part. It is asked again after each message.
    [[nodiscard]] virtual Duration goodbye_delay() const { return 0ms; }

   protected:
    ~Part() = default;
  };

  Bus(net::Loop& loop, channels::Broker& broker, NodeId own, Duration lease);

  // Before the loop runs.
  void add(std::string key, Part& part) { parts_.emplace_back(std::move(key), &part); }

  // A part has news.
  void wake();

  // Sends what is left and says goodbye. `done` does not wait long for a backend that is away.
  void leave(Task done);

  [[nodiscard]] NodeId own() const { return own_; }
  [[nodiscard]] std::vector<NodeId> nodes() const;

  // From any thread: this node hears itself.
  [[nodiscard]] bool is_ready() const { return is_ready_; }

 private:
  struct Peer {
    std::uint64_t last_number = 0;
    size_t silent_beats = 0;
  };

  void on_message(const channels::Message& message) override;
  void on_break(const channels::ChannelId& channel) override;

  void join();
  void hear(const channels::Message& message);
  void send_next();
  [[nodiscard]] std::string compose();
  [[nodiscard]] bool may_say_goodbye();
  void on_own_beat();
  void remove(NodeId node, NodeId said_by);

  net::Loop& loop_;
  channels::Broker& broker_;
  const NodeId own_;
  std::vector<std::pair<std::string, Part*>> parts_;
  absl::btree_map<NodeId, Peer> peers_;  // with this node
  std::optional<channels::Position> heard_;
  std::uint64_t last_number_ = 0;
  std::string unconfirmed_;
  std::vector<NodeId> expired_;  // to be announced
  bool is_joined_ = false;
  bool is_sending_ = false;  // or pausing
  bool is_beat_due_ = false;
  bool must_greet_ = false;
  bool must_answer_ = false;
  bool is_goodbye_delayed_ = false;
  bool has_said_goodbye_ = false;
  std::atomic<bool> is_ready_ = false;
  Task when_left_;
  net::Timer join_timer_{loop_, [this] { join(); }};
  net::Timer pause_;
  net::Timer beat_timer_;
  net::Timer leave_timer_;
};

}  // namespace fanlight::cluster
