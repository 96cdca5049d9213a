#pragma once

#include <cstdint>

namespace fanlight {

// Channels and users of different realms never meet. Tokens, patterns and rules reach only the shared one.
enum class Realm : std::uint32_t { shared = 0, cluster = 1 };

}  // namespace fanlight
