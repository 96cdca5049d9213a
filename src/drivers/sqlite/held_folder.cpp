#include "drivers/sqlite/held_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <span>
#include <sstream>

#include <fmt/core.h>

#include "base/crypto.h"

namespace fanlight::sqlite {
namespace {

constexpr std::string_view lock_file_name = ".fanlight-lock";
constexpr size_t held_name_size = 16;

bool is_held_name(std::string_view name) {
  return name.size() == held_name_size &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// A letter's file is named SENDER.NUMBER.letter, and ends in .draft until it is whole.
constexpr std::string_view letter_ending = ".letter";
constexpr std::string_view draft_ending = ".draft";

std::string sender_of(const std::filesystem::path& file) { return file.stem().stem().string(); }

bool is_sent_file(const std::filesystem::path& file, std::string_view ending) {
  return file.extension() == ending && is_held_name(sender_of(file));
}

// Empty if the folder cannot be read. TSan sees directory_iterator close a descriptor but not open it, and
// reports a race with that number's last user, so this uses scandir().
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  dirent** found = nullptr;
  const int count = ::scandir(folder.c_str(), &found, nullptr, nullptr);
  std::vector<std::filesystem::path> entries;
  for (dirent* entry : std::span{found, static_cast<size_t>(std::max(count, 0))}) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") entries.push_back(folder / name);
    std::free(entry);
  }
  std::free(static_cast<void*>(found));
  return entries;
}

// Empty if the file cannot be read.
std::string text_of_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

bool has_lock_file(const std::filesystem::path& folder) {
  std::error_code unseen;
  return std::filesystem::exists(folder / lock_file_name, unseen);
}

// Removes only what holders write, so a folder that has anything else in it stays. Of several processes that
// try at once, it returns true in one.
bool remove_held_folder(const std::filesystem::path& folder) {
  const bool is_first = ::unlink((folder / lock_file_name).c_str()) == 0;
  for (const std::filesystem::path& file : entries_of(folder)) {
    if (is_sent_file(file, letter_ending) || is_sent_file(file, draft_ending)) ::unlink(file.c_str());
  }
  ::rmdir(folder.c_str());
  return is_first;
}

}  // namespace

Result<HeldFolder> HeldFolder::create(const std::filesystem::path& data_dir, std::string_view parent_name,
                                      std::string_view label) {
  const std::filesystem::path parent = data_dir / parent_name;
  const std::string name = to_hex(random_bytes(held_name_size / 2));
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

bool HeldFolder::exists() const { return has_lock_file(path_); }

HeldFolder::Neighbours HeldFolder::survey() const {
  Neighbours neighbours;
  for (const std::filesystem::path& folder : entries_of(path_.parent_path())) {
    const std::string neighbour = folder.filename().string();
    std::error_code unseen;
    if (neighbour == name() || !is_held_name(neighbour) || std::filesystem::is_symlink(folder, unseen))
      continue;
    const std::filesystem::path lock_path = folder / lock_file_name;
    const Descriptor lock{::open(lock_path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!lock.is_open()) continue;
    if (::flock(lock.number(), LOCK_SH | LOCK_NB) != 0) {
      neighbours.running[neighbour] = text_of_file(lock_path);
    } else if (remove_held_folder(folder)) {  // false if another process removed it after our open()
      ++neighbours.abandoned;
    }
  }
  return neighbours;
}

bool HeldFolder::send(const std::string& neighbour, std::string_view text) {
  const std::filesystem::path folder = path_.parent_path() / neighbour;
  const std::string stem = fmt::format("{}.{}", name(), ++letters_sent_);
  const std::filesystem::path draft = folder / fmt::format("{}{}", stem, draft_ending);
  const bool is_written = (std::ofstream{draft} << text).flush().good();
  std::error_code error;
  if (is_written) std::filesystem::rename(draft, folder / fmt::format("{}{}", stem, letter_ending), error);
  if (has_lock_file(folder)) return is_written && !error;
  // The neighbour is gone, and this letter may have kept its folder from being removed.
  remove_held_folder(folder);
  return true;
}

std::vector<HeldFolder::Letter> HeldFolder::take_letters() const {
  std::vector<Letter> letters;
  for (const std::filesystem::path& file : entries_of(path_)) {
    if (!is_sent_file(file, letter_ending)) continue;
    Letter letter{.sender = sender_of(file), .text = text_of_file(file)};
    if (::unlink(file.c_str()) == 0) letters.push_back(std::move(letter));
  }
  return letters;
}

void HeldFolder::remove() const { remove_held_folder(path_); }

}  // namespace fanlight::sqlite
