#pragma once

#include <bitset>
#include <string>
#include <string_view>

#include "channels/overlap/stable_hash.h"

namespace fanlight::channels {

// A set of channel names as a fixed-size bitmap of their hashes (a Bloom filter with one hash). It does not
// contain the names themselves. may_hold() has false positives: each added name also matches about one in
// 4,096 of all other names.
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
  // The number of bits, small enough for to_text() to fit the payload of a NOTIFY.
  static constexpr size_t size = 4096;

  static size_t bit_of(std::string_view name) { return StableHash{}.add(name).value() % size; }

  std::bitset<size> bits_;
};

}  // namespace fanlight::channels
