#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "base/descriptor.h"

namespace fanlight::sqlite {

// A few numbers beside a store's file that say how far it had come, so that an older copy of it is noticed.
// Failures throw std::system_error.
class MarkFile {
 public:
  using Numbers = std::array<std::int64_t, 3>;

  // Creates it if need be.
  explicit MarkFile(const std::filesystem::path& path);

  [[nodiscard]] std::optional<Numbers> read() const;

  // It survives the process at once, and the machine after sync(). A mark that lags does no harm.
  void write(const Numbers& numbers) const;
  void sync() const;

  // When the file was made, which a copy does not share; 0 if the file system does not say.
  [[nodiscard]] std::int64_t birth() const;

 private:
  Descriptor file_;
};

}  // namespace fanlight::sqlite
