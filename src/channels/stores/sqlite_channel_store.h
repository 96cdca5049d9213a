#pragma once

#include <filesystem>
#include <memory>

#include "channels/stores/channel_store.h"
#include "net/loop.h"

namespace fanlight::channels {

// The store of a single node without a database: a file in `folder`. Its calls block the loop.
[[nodiscard]] Result<std::unique_ptr<RetainingStore>> open_sqlite_channel_store(
    net::Loop& loop, const std::filesystem::path& folder);

}  // namespace fanlight::channels
