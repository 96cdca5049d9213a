#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fanlight {

// An IPv4 address is held in its IPv6 form, so that both spellings of it are one address.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  // The text must have no brackets or port.
  [[nodiscard]] static std::optional<IpAddress> parse(std::string_view text);

  // This address with all but its first `bits` bits cleared.
  [[nodiscard]] IpAddress prefix(size_t bits) const;

  // The addresses that count as one party: a single IPv4 address, or the /64 of an IPv6 one.
  [[nodiscard]] IpAddress site() const;

  bool operator==(const IpAddress&) const = default;
};

struct IpRange {
  IpAddress first;
  size_t bits = 0;

  // An address, or a range such as 10.0.0.0/8.
  [[nodiscard]] static std::optional<IpRange> parse(std::string_view text);

  [[nodiscard]] bool holds(const IpAddress& address) const { return address.prefix(bits) == first; }
};

}  // namespace fanlight
