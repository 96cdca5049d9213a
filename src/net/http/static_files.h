#pragma once

#include <string_view>

#include "config/config.h"
#include "net/http/http_server.h"

namespace fanlight::net {

// Serves the files under a route's root, and `index.html` for a folder. Dotfiles, and anything that a link
// leads to outside the root, are not found.
[[nodiscard]] Route static_files_route(const config::RouteConfig& config);

[[nodiscard]] std::string_view content_type_of(std::string_view file_name);

}  // namespace fanlight::net
