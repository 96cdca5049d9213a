#pragma once

#include <algorithm>
#include <cstdint>

#include "base/crypto.h"
#include "channels/retention/retention.h"

namespace fanlight::channels {

// How a store's own counts become positions. A store that has lost messages cannot know how many, so it
// raises its base to the time in microseconds, which is above any number that a channel can have reached, and
// still exact as a JavaScript number. The new base renumbers every channel at once, including the messages
// that the store still has.
struct Numbering {
  std::int64_t epoch = 0;
  std::int64_t base = 0;

  [[nodiscard]] static Numbering first() { return {static_cast<std::int64_t>(random_number() / 2) | 1, 0}; }

  [[nodiscard]] Numbering after_loss() const {
    return {first().epoch,
            std::max(base + 1, std::chrono::microseconds{wall_now().time_since_epoch()}.count())};
  }

  [[nodiscard]] Position position_of(std::int64_t stored) const {
    return {static_cast<Epoch>(epoch), static_cast<std::uint64_t>(base + stored)};
  }

  [[nodiscard]] std::int64_t stored_number(std::uint64_t seq) const {
    return std::max(static_cast<std::int64_t>(std::min(seq, max_stored_number)), base) - base;
  }
};

inline constexpr std::string_view renumbering_notice =
    "the channels' store has lost messages, or is a copy that may lack some: its channels start a new epoch";

}  // namespace fanlight::channels
