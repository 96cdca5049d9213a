#include "channels/message.h"

#include <charconv>

#include <fmt/core.h>

namespace fanlight::channels {

std::string to_text(Epoch epoch) { return fmt::format("{:016x}", static_cast<std::uint64_t>(epoch)); }

Epoch parse_epoch(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number, 16);
  return to_text(Epoch{number}) == text ? Epoch{number} : Epoch::unknown;
}

}  // namespace fanlight::channels
