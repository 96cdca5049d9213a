#pragma once

#include <iostream>
#include <string_view>

#include "base/descriptor.h"
#include "base/result.h"

namespace fanlight::cli {

// Flushes, so that a pipe sees the line at once.
[[nodiscard]] inline Result<void> print_line(std::string_view line) {
  if (!(std::cout << line << '\n' << std::flush)) return fail("cannot write the output: " + errno_text());
  return {};
}

}  // namespace fanlight::cli
