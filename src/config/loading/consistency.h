#pragma once

#include <filesystem>

#include "config/loading/draft.h"

namespace fanlight::config {

// Reports settings that are valid each by itself, but not together.
void check_consistency(ConfigDraft& draft, const std::filesystem::path& data_dir);

}  // namespace fanlight::config
