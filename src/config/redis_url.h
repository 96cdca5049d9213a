#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fanlight::config {

struct RedisUrl {
  bool is_secure = false;
  std::string user;  // empty: the default one
  std::string password;
  std::string host;  // without the brackets of an IPv6 address
  std::uint16_t port = 6379;
  std::uint32_t database = 0;
};

// Reads redis[s]://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE].
[[nodiscard]] std::optional<RedisUrl> parse_redis_url(std::string_view text);

}  // namespace fanlight::config
