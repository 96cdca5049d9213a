#include "drivers/sqlite/held_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include <fmt/core.h>

#include "base/crypto.h"

namespace fanlight::sqlite {
namespace {

constexpr std::string_view lock_file_name = ".lock";

void remove_held_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

}  // namespace

Result<HeldFolder> HeldFolder::create(const std::filesystem::path& data_dir, std::string_view parent_name,
                                      std::string_view label) {
  const std::filesystem::path parent = data_dir / parent_name;
  const std::string name = to_hex(random_bytes(8));
  const std::filesystem::path draft = parent / ("." + name);
  const auto refuse = [&](std::string_view cause) {
    remove_held_folder(draft);
    return fail(fmt::format("cannot write in {} (server.data_dir): {}", data_dir.string(), cause));
  };
  try {
    for (const std::filesystem::path& folder : {data_dir, parent, draft}) {
      if (std::filesystem::create_directories(folder))
        std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
    }
    Descriptor lock{
        ::open((draft / lock_file_name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)};
    if (!lock.is_open() || ::flock(lock.number(), LOCK_EX | LOCK_NB) != 0 ||
        ::write(lock.number(), label.data(), label.size()) != std::ssize(label))
      return refuse(errno_text());
    std::filesystem::rename(draft, parent / name);
    return HeldFolder{parent / name, std::move(lock)};
  } catch (const std::filesystem::filesystem_error& error) {
    return refuse(error.code().message());
  }
}

void HeldFolder::sync() const {
  for (const std::filesystem::path& path : {path_ / lock_file_name, path_, path_.parent_path()}) {
    const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (file.is_open()) ::fsync(file.number());
  }
}

HeldFolder::Neighbours HeldFolder::survey() const {
  Neighbours neighbours;
  for (const std::filesystem::path& folder : visible_entries(path_.parent_path())) {
    if (folder.filename() == path_.filename()) continue;
    const std::filesystem::path lock_path = folder / lock_file_name;
    const Descriptor lock{::open(lock_path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!lock.is_open()) {
      if (errno == ENOENT) remove_held_folder(folder);
    } else if (::flock(lock.number(), LOCK_SH | LOCK_NB) != 0) {
      neighbours.running[folder.filename().string()] = text_of_file(lock_path);
    } else {
      // Its holder may have removed it and ended since it was opened here.
      if (::unlink(lock_path.c_str()) == 0) ++neighbours.abandoned;
      remove_held_folder(folder);
    }
  }
  return neighbours;
}

void HeldFolder::remove() const { remove_held_folder(path_); }

std::vector<std::filesystem::path> visible_entries(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{folder, error}, end; entry != end; entry.increment(error)) {
    if (!entry->path().filename().string().starts_with('.')) entries.push_back(entry->path());
  }
  return entries;
}

std::string text_of_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

}  // namespace fanlight::sqlite
