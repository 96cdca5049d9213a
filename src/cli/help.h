#pragma once

#include <string>
#include <string_view>

namespace fanlight::cli {

struct CommandHelp {
  std::string summary;  // one line, also for the list of commands
  std::string details;  // follows the flags, and has the examples
};

// By its words after `fanlight`, such as "key create". The empty name is the program's own.
[[nodiscard]] const CommandHelp& command_help(std::string_view name);

}  // namespace fanlight::cli
