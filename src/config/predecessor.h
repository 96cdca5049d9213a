#pragma once

#include <string_view>

namespace fanlight::config {

// The schema in which Rebase keeps its retained channels. At its first start, Fanlight continues those
// channels.
inline constexpr std::string_view predecessor_schema = "rebase";

}  // namespace fanlight::config
