#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "base/descriptor.h"

namespace fanlight::sqlite {

// A small file beside a store's file, with a few numbers that record how far the store had come. They reveal
// when the store has been replaced by an older copy. Failures throw std::system_error.
class MarkFile {
 public:
  using Numbers = std::array<std::int64_t, 3>;

  // Creates it if need be.
  explicit MarkFile(const std::filesystem::path& path);

  [[nodiscard]] std::optional<Numbers> read() const;

  // The numbers survive a crash of the process at once, and a crash of the host after sync(). A mark that
  // lags behind the store does no harm.
  void write(const Numbers& numbers) const;
  void sync() const;

  // The file's creation time, which differs for a copy of it; 0 if the file system does not say.
  [[nodiscard]] std::int64_t birth() const;

 private:
  Descriptor file_;
};

}  // namespace fanlight::sqlite
