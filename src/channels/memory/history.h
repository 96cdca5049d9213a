#pragma once

#include <vector>

#include <boost/container/deque.hpp>

#include "channels/retention/retention.h"

namespace fanlight::channels {

// A channel's newest messages, in memory. The oldest go first, so what is kept has no holes.
class History {
 public:
  explicit History(Retention limits) : limits_{limits} {}

  void add(MessagePtr message);
  void set_limits(Retention limits);
  void drop_oldest();
  void drop_expired(Instant now);

  [[nodiscard]] std::vector<MessagePtr> newest(size_t count) const;
  [[nodiscard]] std::vector<MessagePtr> page_after(std::uint64_t seq, size_t max_count) const;
  [[nodiscard]] size_t size() const { return messages_.size(); }
  [[nodiscard]] size_t memory() const { return frame_bytes_ + size() * sizeof(Message); }
  [[nodiscard]] Duration max_age() const { return limits_.age; }

  // Call it only if the history is not empty.
  [[nodiscard]] Instant next_expiry() const { return messages_.front()->accepted + limits_.age; }

 private:
  void trim();

  Retention limits_;
  boost::container::deque<MessagePtr> messages_;  // unlike std's, it allocates nothing while unused
  size_t frame_bytes_ = 0;
};

}  // namespace fanlight::channels
