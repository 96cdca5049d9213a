#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/btree_map.h>

#include "base/json/json.h"
#include "channels/broker.h"
#include "net/loop.h"

namespace fanlight::cluster {

using NodeId = std::uint64_t;

// What nodes tell each other travels on one channel of the backend, which gives it one order. A node numbers
// its own messages and sends one at a time, until that is stored; so the others can tell what they missed.
//
// Every message renews its sender's lease. A node measures the others' leases by counting its own heartbeats
// as they come back from the backend. So neither an outage of the backend nor a pause of this node makes it
// declare the others gone.
class Bus final : channels::Broker::Receiver, Pinned {
 public:
  // A component that uses the bus. It writes and reads one key of each message's JSON object, and it receives
  // this node's own messages as well as the others'.
  class Part {
   public:
    [[nodiscard]] virtual bool has_news() const = 0;

    // Appends one JSON value, of about `room` bytes at most.
    virtual void write(std::string& message, size_t room) = 0;

    // Called for every message; the value is missing if the node had no news.
    virtual void read(NodeId node, Json value) = 0;

    // Called when some of the node's messages were missed, before the next one is read. The node may be new
    // to us.
    virtual void on_missed(NodeId /*node*/) {}

    // The node has stopped, or its lease has run out. If it comes back, on_missed() is called first.
    virtual void on_gone(NodeId node, NodeId said_by) = 0;

    // How long at most the goodbye should still wait for this part. It is asked again after each message.
    [[nodiscard]] virtual Duration goodbye_delay() const { return 0ms; }

   protected:
    ~Part() = default;
  };

  Bus(net::Loop& loop, channels::Broker& broker, NodeId own, Duration lease);

  // Call it before the loop runs.
  void add(std::string key, Part& part) { parts_.emplace_back(std::move(key), &part); }

  // A part calls this when it has something to send.
  void wake() { send_next(); }

  // Sends what is left and says goodbye. `done` does not wait long for a backend that is away.
  void leave(Task done);

  // Whether the goodbye has come back. Nothing after it is heard, so of nodes that stop together, exactly the
  // last one finds nodes() empty.
  [[nodiscard]] bool has_left() const { return has_left_; }

  [[nodiscard]] net::Loop& loop() const { return loop_; }
  [[nodiscard]] NodeId own() const { return own_; }
  [[nodiscard]] std::vector<NodeId> nodes() const;

  // Whether this node's own messages are coming back from the backend. Any thread may call it.
  [[nodiscard]] bool is_ready() const { return is_ready_; }

 private:
  struct Peer {
    std::uint64_t last_number = 0;
    size_t silent_beats = 0;
  };

  void on_message(const channels::Message& message) override;
  void on_break(const channels::ChannelId& channel) override;

  Async<> join();
  void hear(const channels::Message& message);
  void send_next();
  Async<> send_all();
  [[nodiscard]] std::string compose();
  [[nodiscard]] bool may_say_goodbye();
  void on_own_beat();
  void remove(NodeId node, NodeId said_by);

  net::Loop& loop_;
  channels::Broker& broker_;
  const NodeId own_;
  std::vector<std::pair<std::string, Part*>> parts_;
  absl::btree_map<NodeId, Peer> peers_;  // includes this node
  std::optional<channels::Position> heard_;
  std::uint64_t last_number_ = 0;
  std::string unconfirmed_;
  std::vector<NodeId> expired_;  // to be announced
  bool is_joined_ = false;
  bool is_beat_due_ = false;
  bool must_greet_ = false;
  bool must_answer_ = false;
  bool is_goodbye_delayed_ = false;
  bool has_said_goodbye_ = false;
  bool has_left_ = false;
  std::atomic<bool> is_ready_ = false;
  Task when_left_;
  net::Timer beat_timer_;
  net::Timer leave_timer_;
  Scope joining_;
  Scope sending_;  // also busy during the pause after a send
};

}  // namespace fanlight::cluster
