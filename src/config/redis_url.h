#pragma once

#include <cstdint>

#include "config/url.h"

namespace fanlight::config {

struct RedisUrl : Url {
  std::string user;  // empty: the default one
  std::string password;
  std::uint32_t database = 0;
};

// Reads redis[s]://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE].
[[nodiscard]] std::optional<RedisUrl> parse_redis_url(std::string text);

}  // namespace fanlight::config
