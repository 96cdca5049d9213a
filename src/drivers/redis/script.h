#pragma once

#include <string>
#include <string_view>

namespace fanlight::redis {

// Builds a session's Lua script. `functions` adds functions to the table `calls`. They read their arguments
// with text() and number(), and may use `now`, in milliseconds by Redis's clock, and `home`. `home` is the id
// of Redis's replication history. It changes whenever the data may have been set back: at a restart, and at a
// failover.
[[nodiscard]] inline std::string redis_script(std::string_view functions) {
  constexpr std::string_view opening = R"(
local calls, taken = {}, 0
local function text() taken = taken + 1 return ARGV[taken] end
local function number() return tonumber(text()) end
local function has_more() return taken < #ARGV end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local home = string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)')
local call = text()
)";
  return std::string{opening}.append(functions).append("\nreturn calls[call]()");
}

}  // namespace fanlight::redis
