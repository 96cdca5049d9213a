#pragma once

#include <chrono>

namespace fanlight {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;

// Deadlines use the monotonic clock; only tokens, message stamps and HTTP dates use the calendar.
using Instant = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::sys_time<Duration>;

inline constexpr Instant never = Instant::max();

inline Instant monotonic_now() { return std::chrono::steady_clock::now(); }

inline WallTime wall_now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

inline double to_seconds(Instant::duration span) { return std::chrono::duration<double>(span).count(); }

}  // namespace fanlight
