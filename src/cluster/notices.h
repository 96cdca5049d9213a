#pragma once

#include <deque>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "cluster/bus.h"

namespace fanlight::cluster {

// What each of the other nodes said to a question, as JSON.
struct Replies {
  std::vector<std::string> values;
  bool is_complete = true;  // false if a node did not answer in time, or the backend is away
};

struct NoticeHandler {
  // Called with another node's notice or question. `reply` is null unless it is a question, and may be called
  // on any thread.
  Callback<Json, Callback<std::string>> on_notice;

  // Called when notices may have been lost. Optional.
  Task on_missed;
};

// Notices and questions to all other nodes, by topic.
class Notices final : Bus::Part, Pinned {
 public:
  Notices(net::Loop& loop, Bus& bus);

  void handle(std::string_view topic, NoticeHandler handler) {
    handlers_[std::string{topic}] = std::move(handler);
  }

  // The same notice, told again while it waits to be sent, is sent once.
  void tell(std::string_view topic, std::string_view data);
  void ask(std::string_view topic, std::string_view data, Callback<Replies> done);

 private:
  struct Question {
    Instant deadline;
    Callback<Replies> done;
    Replies replies;
    std::optional<std::vector<NodeId>> awaited;  // who has yet to reply; set once the bus carried it
  };

  [[nodiscard]] bool has_news() const override { return !unsent_.empty() || has_overflowed_; }
  void write(std::string& message, size_t room) override;
  void read(NodeId node, Json value) override;
  void on_missed(NodeId node) override;
  void on_gone(NodeId node, NodeId said_by) override;

  void queue(std::string item);
  void hear(NodeId node, Json notice);
  void hear_own_question(std::uint64_t number);
  void hear_reply(NodeId node, Json reply);
  void finish_answered();

  net::Loop& loop_;
  Bus& bus_;
  absl::flat_hash_map<std::string, NoticeHandler> handlers_;
  std::deque<std::string> unsent_;
  absl::btree_set<std::string_view> unsent_index_;
  size_t unsent_bytes_ = 0;
  bool has_overflowed_ = false;
  absl::btree_map<std::uint64_t, Question> questions_;
  std::uint64_t last_question_ = 0;
  net::Timer deadline_timer_{loop_, [this] { finish_answered(); }};
};

}  // namespace fanlight::cluster
