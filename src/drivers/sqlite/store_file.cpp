#include "drivers/sqlite/store_file.h"

#include <sqlite3.h>

#include <fmt/core.h>

namespace fanlight::sqlite {

Result<std::unique_ptr<SQLite::Database>> open_store_file(const std::filesystem::path& path,
                                                          std::span<const std::string_view> migrations) {
  namespace fs = std::filesystem;
  const auto refuse = [&](std::string_view cause) {
    return fail(fmt::format("cannot use {} (server.data_dir): {}", path.string(), cause));
  };
  try {
    if (fs::create_directories(path.parent_path())) fs::permissions(path.parent_path(), fs::perms::owner_all);
    const bool is_new = !fs::exists(path);
    auto file =
        std::make_unique<SQLite::Database>(path.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
    // Make the file itself private, since the user may have made the folder. SQLite gives its WAL the same
    // permissions.
    if (is_new) fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
    file->exec("pragma locking_mode = exclusive");
    const auto version = static_cast<size_t>(file->execAndGet("pragma user_version").getInt64());
    if (version > migrations.size()) {
      return refuse(
          fmt::format("its format {} is from a newer Fanlight, and this one reads up to {}; upgrade it",
                      version, migrations.size()));
    }
    file->exec("pragma journal_mode = wal; pragma synchronous = full");
    SQLite::Transaction upgrade{*file};
    for (const std::string_view migration : migrations.subspan(version)) file->exec(std::string{migration});
    file->exec(fmt::format("pragma user_version = {}", migrations.size()));
    upgrade.commit();
    return file;
  } catch (const SQLite::Exception& error) {
    return refuse(error.getErrorCode() == SQLITE_BUSY ? "another server is using it" : error.what());
  } catch (const fs::filesystem_error& error) {
    return refuse(error.code().message());
  }
}

}  // namespace fanlight::sqlite
