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
// They can also send each other letters. Whatever else lies in the parent, or in a held folder, is left
// alone.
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

  // Makes it in `data_dir`/`parent_name`, and creates those if need be. Others never see it without its lock
  // and its label.
  [[nodiscard]] static Result<HeldFolder> create(const std::filesystem::path& data_dir,
                                                 std::string_view parent_name, std::string_view label = {});

  [[nodiscard]] std::string name() const { return path_.filename().string(); }

  // False once somebody has removed it.
  [[nodiscard]] bool exists() const;

  // Makes it outlast a crash of the machine too.
  void sync() const;

  // Removes the abandoned ones, so each is counted once.
  [[nodiscard]] Neighbours survey() const;

  // False if the neighbour is still there and the letter cannot be written, as on a full disk.
  [[nodiscard]] bool send(const std::string& neighbour, std::string_view text);

  // Each is returned once, in no particular order.
  [[nodiscard]] std::vector<Letter> take_letters() const;

  // Unless this is called, it is left abandoned.
  void remove() const;

 private:
  HeldFolder(std::filesystem::path path, Descriptor lock) : path_{std::move(path)}, lock_{std::move(lock)} {}

  std::filesystem::path path_;
  Descriptor lock_;
  size_t letters_sent_ = 0;
};

}  // namespace fanlight::sqlite
