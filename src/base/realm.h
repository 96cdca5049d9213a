#pragma once

#include <cstdint>

namespace fanlight {

// A separate space of channel and user names. Tokens, patterns and rules apply only to the shared realm.
enum class Realm : std::uint32_t { shared = 0, cluster = 1 };

}  // namespace fanlight
