#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"

// What follows from [[pusher.apps]], and the app that Laravel Reverb's variables define.
namespace fanlight::config {

class ConfigDraft;

// Depends on the app's id alone, so that all nodes agree. It is never one of the server's own realms.
[[nodiscard]] std::uint32_t realm_number(const PusherApp& app);

[[nodiscard]] bool is_cache_channel(std::string_view name);

// Call after all other settings have been read. Returns the names of the variables that it used.
std::vector<std::string> read_reverb_variables(const std::map<std::string, std::string>& variables,
                                               ConfigDraft& draft);

void check_pusher_apps(ConfigDraft& draft);

}  // namespace fanlight::config
