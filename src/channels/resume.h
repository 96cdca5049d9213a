#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>

#include "channels/message.h"

namespace fanlight::channels {

// Starts a subscription with a replay of up to `count` of the newest kept messages. With 0, the subscriber
// gets only new messages.
struct LastMessages {
  std::uint64_t count = 0;
};

// Where a subscription starts.
using Start = std::variant<LastMessages, Position>;

struct ResumePlan {
  std::uint64_t replay_count = 0;  // of the newest kept messages
  bool has_gap = false;            // the subscriber asked for something that it will never get
};

// Decides what a subscriber gets from a channel that stands at `now` and keeps its newest `kept` messages.
[[nodiscard]] inline ResumePlan plan_resume(const Start& start, Position now, std::uint64_t kept) {
  if (const auto* last = std::get_if<LastMessages>(&start)) return {std::min(last->count, kept), false};
  const auto& seen = std::get<Position>(start);
  if (seen.epoch != now.epoch || seen.seq > now.seq) return {kept, true};
  const std::uint64_t missed = now.seq - seen.seq;
  return {std::min(missed, kept), missed > kept};
}

}  // namespace fanlight::channels
