#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "config/config.h"

namespace fanlight::config {

// How long a channel in a Pusher app's realm keeps its last message, which may be no time at all. Returns
// nothing if the realm belongs to no app.
[[nodiscard]] std::optional<Duration> cache_lifetime(const Config& config, std::uint32_t realm,
                                                     std::string_view channel);

}  // namespace fanlight::config
