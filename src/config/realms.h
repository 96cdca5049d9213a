#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "config/config.h"

namespace fanlight::config {

// How long a channel of an app's realm keeps its last message, which may be not at all. Nothing if the realm
// is no app's.
[[nodiscard]] std::optional<Duration> cache_lifetime(const Config& config, std::uint32_t realm,
                                                     std::string_view channel);

}  // namespace fanlight::config
