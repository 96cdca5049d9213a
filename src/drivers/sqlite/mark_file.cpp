#include "drivers/sqlite/mark_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace fanlight::sqlite {
namespace {

int unless_failed(int result) {
  if (result < 0) throw std::system_error{errno, std::generic_category()};
  return result;
}

}  // namespace

MarkFile::MarkFile(const std::filesystem::path& path)
    : file_{unless_failed(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR))} {}

std::optional<MarkFile::Numbers> MarkFile::read() const {
  Numbers numbers{};
  if (::pread(file_.number(), numbers.data(), sizeof numbers, 0) != sizeof numbers) return std::nullopt;
  return numbers;
}

void MarkFile::write(const Numbers& numbers) const {
  std::ignore = ::pwrite(file_.number(), numbers.data(), sizeof numbers, 0);
}

void MarkFile::sync() const { unless_failed(::fsync(file_.number())); }

std::int64_t MarkFile::birth() const {
  struct statx facts{};
  if (::statx(file_.number(), "", AT_EMPTY_PATH, STATX_BTIME, &facts) != 0 ||
      (facts.stx_mask & STATX_BTIME) == 0)
    return 0;
  return facts.stx_btime.tv_sec * 1'000'000'000 + facts.stx_btime.tv_nsec;
}

}  // namespace fanlight::sqlite
