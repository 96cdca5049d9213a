#pragma once

#include <bitset>
#include <string>
#include <string_view>

#include "channels/overlap/stable_hash.h"

namespace fanlight::channels {

// A set of channel names that has one size however many it holds, and that spells none of them. Names share
// its bits, so it also seems to hold one in 4,096 of all other names for each that was added.
class ChannelSketch {
 public:
  [[nodiscard]] static ChannelSketch of_all() {
    ChannelSketch sketch;
    sketch.bits_.set();
    return sketch;
  }

  // Text that to_text() did not write stands for all channels.
  [[nodiscard]] static ChannelSketch parse(std::string_view text) {
    if (text.size() != size || text.find_first_not_of("01") != std::string_view::npos) return of_all();
    ChannelSketch sketch;
    sketch.bits_ = std::bitset<size>{text.data(), text.size()};
    return sketch;
  }

  [[nodiscard]] std::string to_text() const { return bits_.to_string(); }

  void add(std::string_view name) { bits_.set(bit_of(name)); }
  [[nodiscard]] bool may_hold(std::string_view name) const { return bits_.test(bit_of(name)); }
  [[nodiscard]] bool is_empty() const { return bits_.none(); }

 private:
  // Its text fits the payload of a NOTIFY.
  static constexpr size_t size = 4096;

  static size_t bit_of(std::string_view name) { return StableHash{}.add(name).value() % size; }

  std::bitset<size> bits_;
};

}  // namespace fanlight::channels
