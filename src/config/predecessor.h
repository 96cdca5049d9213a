#pragma once

#include <string_view>

namespace fanlight::config {

// The schema in which Rebase keeps its retained channels. We carry on from them at the first start.
inline constexpr std::string_view predecessor_schema = "rebase";

}  // namespace fanlight::config
