#pragma once

#include <cstdint>

namespace fanlight {

// A separate space of channel and user names. Tokens, patterns and rules apply only to the shared realm.
// The system realm has the server's own channels, which no client can name.
enum class Realm : std::uint32_t { shared = 0, system = 1 };

}  // namespace fanlight
