#pragma once

#include <cstdint>
#include <string_view>

namespace fanlight::channels {

// FNV-1a. Unlike the hash of a container it is the same in every process, so nodes can compare it.
class StableHash {
 public:
  StableHash& add(std::string_view bytes) {
    for (const char byte : bytes) value_ = (value_ ^ static_cast<unsigned char>(byte)) * 16'777'619U;
    return *this;
  }

  [[nodiscard]] std::uint32_t value() const { return value_; }

 private:
  std::uint32_t value_ = 2'166'136'261U;
};

}  // namespace fanlight::channels
