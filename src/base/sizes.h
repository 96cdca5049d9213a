#pragma once

#include <cstddef>

namespace fanlight {

inline constexpr size_t kilobyte = 1024;
inline constexpr size_t megabyte = 1024 * kilobyte;

}  // namespace fanlight
