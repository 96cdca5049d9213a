#include "cli/init/dev_server.h"

#include <fmt/core.h>

#include "base/text.h"

namespace fanlight::cli {

// Vite needs no config file, but a project without one has its index.html at the top. A folder above the
// file's own counts only if it has a package.json, so that a stray page in a home folder is not taken for a
// project.
std::optional<std::string> dev_server_exposure(const std::filesystem::path& config_file) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path own_folder = fs::weakly_canonical(fs::absolute(config_file, ignored), ignored).parent_path();
  for (fs::path folder = own_folder; folder.has_relative_path(); folder = folder.parent_path()) {
    if (folder != own_folder && !fs::exists(folder / "package.json", ignored)) continue;
    for (const char* mark : {"vite.config.ts", "vite.config.js", "vite.config.mts", "vite.config.mjs",
                             "vite.config.cts", "vite.config.cjs", "index.html"}) {
      if (!fs::exists(folder / mark, ignored)) continue;
      return fmt::format("{} has {}, so a development server there would hand out {} with its secrets",
                         escape_controls(folder.string()), mark,
                         escape_controls(config_file.filename().string()));
    }
  }
  return std::nullopt;
}

}  // namespace fanlight::cli
