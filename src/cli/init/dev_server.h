#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace fanlight::cli {

// A front end's development server, such as Vite, hands out every file of its project. Says why that would
// include this config file and the data folder beside it, or nothing if the file lies in no such project.
[[nodiscard]] std::optional<std::string> dev_server_exposure(const std::filesystem::path& config_file);

inline constexpr const char* dev_server_remedy =
    "keep the file in a folder outside that project, such as ~/.config/fanlight/NAME, and give each command "
    "its "
    "path";

}  // namespace fanlight::cli
