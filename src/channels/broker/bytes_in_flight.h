#pragma once

#include <atomic>

#include "channels/message.h"
#include "config/config.h"

namespace fanlight::channels {

// About what the message takes in memory.
[[nodiscard]] inline size_t weight_of(const Message& message) {
  return sizeof(Message) + message.channel.name.size() + message.data.size() + message.user.size() +
         message.event.size();
}

// Counts the bytes of the messages that are posted to workers and not yet received. Any thread may use it.
class BytesInFlight {
 public:
  void add(const Message& message) { bytes_ += weight_of(message); }
  void remove(const Message& message) { bytes_ -= weight_of(message); }

  // While the workers are this far behind, publishes wait, and with them their senders.
  [[nodiscard]] bool is_congested() const { return bytes_ > 8 * megabyte; }

 private:
  std::atomic<size_t> bytes_ = 0;
};

}  // namespace fanlight::channels
