#pragma once

#include <string>
#include <string_view>

namespace fanlight::cli {

struct CommandHelp {
  std::string summary;  // one line, also for the list of commands
  std::string details;  // follows the flags, and has the examples
};

// The help for a command, named by its words after `fanlight`, such as "key create". The empty name gives the
// help for the program itself.
[[nodiscard]] const CommandHelp& command_help(std::string_view name);

}  // namespace fanlight::cli
