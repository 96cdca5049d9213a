#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include <SQLiteCpp/SQLiteCpp.h>

#include "base/result.h"

// What a server without a database keeps under its data_dir. SQLiteCpp throws, and its calls block, so they
// belong on no worker's thread.
namespace fanlight::sqlite {

// Opens or creates the file for this process alone, with commits that are on disk when they return.
// `migrations` are oldest first: add to the end, and never change one that was released. Their number is the
// format's version, and a file of a newer one is refused.
[[nodiscard]] Result<std::unique_ptr<SQLite::Database>> open_store_file(
    const std::filesystem::path& path, std::span<const std::string_view> migrations);

}  // namespace fanlight::sqlite
