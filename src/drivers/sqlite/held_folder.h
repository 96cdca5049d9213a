#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/result.h"

namespace fanlight::sqlite {

// A uniquely named folder that one process holds, by a lock that the kernel frees when the process ends.
// Processes that hold folders in the same parent (neighbours) can thus tell which of them are running, and
// which ended without removing their folder. They can also send each other messages as files (letters).
// Anything else in the parent, or in a held folder, is left alone.
class HeldFolder {
 public:
  struct Neighbours {
    std::map<std::string, std::string> running;  // each one's label, by its name
    size_t abandoned = 0;
  };

  struct Letter {
    std::string sender;
    std::string text;
  };

  // Makes the folder in `data_dir`/`parent_name`, and creates those if need be. Other processes never see the
  // folder without its lock and its label.
  [[nodiscard]] static Result<HeldFolder> create(const std::filesystem::path& data_dir,
                                                 std::string_view parent_name, std::string_view label = {});

  [[nodiscard]] std::string name() const { return path_.filename().string(); }

  // False once somebody has removed it.
  [[nodiscard]] bool exists() const;

  // Syncs the folder to disk, so that it survives a crash of the host too.
  void sync() const;

  // Lists the running neighbours, and counts the abandoned folders. It removes those, so each is counted
  // once.
  [[nodiscard]] Neighbours survey() const;

  // False if the neighbour is still there and the letter cannot be written, as on a full disk.
  [[nodiscard]] bool send(const std::string& neighbour, std::string_view text);

  // Returns the letters sent to this folder, each once and in no particular order.
  [[nodiscard]] std::vector<Letter> take_letters() const;

  // Removes the folder. Without this call, it counts as abandoned once its lock is freed.
  void remove() const;

 private:
  HeldFolder(std::filesystem::path path, Descriptor lock) : path_{std::move(path)}, lock_{std::move(lock)} {}

  std::filesystem::path path_;
  Descriptor lock_;
  size_t letters_sent_ = 0;
};

}  // namespace fanlight::sqlite
