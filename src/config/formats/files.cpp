#include "config/formats/rules.h"

// Files and folders.
namespace fanlight::config::formats {

Format<std::filesystem::path> data_folder() {
  const std::string rule = "a folder";
  const auto read = [rule](const WrittenValue& written) -> Result<std::filesystem::path> {
    if (written.text.empty()) return fail(breach(rule, written));
    return written.text;
  };
  return {rule, read, [](const std::filesystem::path& folder) { return folder.string(); }};
}

Format<std::filesystem::path> served_folder() {
  namespace fs = std::filesystem;
  const std::string rule = "an existing folder";
  const auto read = [rule](const WrittenValue& written) -> Result<fs::path> {
    if (written.text.empty()) return fail(breach(rule, written));
    std::error_code error;
    const fs::path wanted = written.file.parent_path() / written.text;
    fs::path folder = fs::canonical(wanted, error);
    if (error) return fail(fmt::format("cannot use {}: {}", wanted.string(), error.message()));
    if (!fs::is_directory(folder, error)) return fail(fmt::format("{} is not a folder", wanted.string()));
    const fs::path file = fs::canonical(written.file, error);
    if (!error &&
        std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end()) {
      return fail(
          "the folder holds this file, so anyone could download it; serve another, such as \"public\"");
    }
    return folder;
  };
  // Shown as resolved, so that a reload notices a link that has moved.
  return {rule, read, [](const fs::path& folder) { return folder.string(); }};
}

Format<std::filesystem::path> key_file() {
  const std::string rule = "a file";
  const auto read = [rule](const WrittenValue& written) -> Result<std::filesystem::path> {
    if (written.text.empty()) return fail(breach(rule, written));
    if (written.text.starts_with("-----")) return fail("it must be the path of a file, not the key itself");
    return written.file.parent_path() / written.text;
  };
  return {rule, read};
}

}  // namespace fanlight::config::formats
