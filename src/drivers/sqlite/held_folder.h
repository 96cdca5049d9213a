#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/result.h"

namespace fanlight::sqlite {

// A folder with a name of its own that one process holds, by a lock that the kernel frees when the process
// ends. Those who hold one in the same parent can so tell who runs, and who ended without removing theirs.
class HeldFolder {
 public:
  struct Neighbours {
    std::map<std::string, std::string> running;  // each one's label, by its name
    size_t abandoned = 0;
  };

  // Makes it in `data_dir`/`parent_name`, and creates those if need be. Others never see it without its lock
  // and its label.
  [[nodiscard]] static Result<HeldFolder> create(const std::filesystem::path& data_dir,
                                                 std::string_view parent_name, std::string_view label = {});

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Makes it outlast a crash of the machine too.
  void sync() const;

  // Removes the abandoned ones, so each is counted once.
  [[nodiscard]] Neighbours survey() const;

  // Unless this is called, it is left abandoned.
  void remove() const;

 private:
  HeldFolder(std::filesystem::path path, Descriptor lock) : path_{std::move(path)}, lock_{std::move(lock)} {}

  std::filesystem::path path_;
  Descriptor lock_;
};

// What a folder holds, apart from names that start with a dot. Empty if it cannot be read.
[[nodiscard]] std::vector<std::filesystem::path> visible_entries(const std::filesystem::path& folder);

// Empty if it cannot be read.
[[nodiscard]] std::string text_of_file(const std::filesystem::path& path);

}  // namespace fanlight::sqlite
