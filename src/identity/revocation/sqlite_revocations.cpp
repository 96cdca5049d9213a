#include <array>

#include <SQLiteCpp/VariadicBind.h>

#include "drivers/sqlite/store_file.h"
#include "identity/revocation/revocation_store.h"

namespace fanlight::identity {
namespace {

constexpr std::array<std::string_view, 1> revocation_file_migrations{R"(
  create table revocations (
    uid text not null, claim text not null, value text not null,
    issued_before integer not null, until integer not null
  );
  create index revocations_by_until on revocations (until);)"};

class SqliteRevocations final : public RevocationStore {
 public:
  explicit SqliteRevocations(std::filesystem::path path) : path_{std::move(path)} {}

  [[nodiscard]] Result<void> open() {
    if (file_) return {};
    return sqlite::open_store_file(path_, revocation_file_migrations)
        .map([this](std::unique_ptr<SQLite::Database> file) { file_ = std::move(file); });
  }

  // Nobody else writes the file, so the first call gives all.
  Async<Page> read_more() override {
    Page page = file_ && !is_read_ ? read_all() : Page{};
    is_read_ = file_ && page;
    co_return page;
  }

  Async<Result<void>> add(std::span<const Revocation> revocations) override {
    co_return open().and_then([&] { return insert(revocations); });
  }

 private:
  [[nodiscard]] Page read_all() const try {
    SQLite::Statement rows{*file_, "select uid, claim, value, issued_before, until from revocations"};
    const auto time_in = [&rows](int column) {
      return std::chrono::sys_seconds{std::chrono::seconds{rows.getColumn(column).getInt64()}};
    };
    std::vector<Revocation> all;
    while (rows.executeStep()) {
      all.push_back({rows.getColumn(0).getString(), rows.getColumn(1).getString(),
                     rows.getColumn(2).getString(), time_in(3), time_in(4)});
    }
    return Reading{std::move(all)};
  } catch (const SQLite::Exception& error) {
    return fail(path_.string() + ": " + error.what());
  }

  [[nodiscard]] Result<void> insert(std::span<const Revocation> revocations) const try {
    SQLite::Transaction transaction{*file_};
    file_->exec("delete from revocations where until < unixepoch()");
    SQLite::Statement row{*file_, "insert into revocations values (?, ?, ?, ?, ?)"};
    for (const Revocation& revocation : revocations) {
      SQLite::bind(row, revocation.uid, revocation.claim, revocation.value,
                   revocation.issued_before.time_since_epoch().count(),
                   revocation.until.time_since_epoch().count());
      row.exec();
      row.reset();
    }
    transaction.commit();
    return {};
  } catch (const SQLite::Exception& error) {
    return fail(path_.string() + ": " + error.what());
  }

  std::filesystem::path path_;
  std::unique_ptr<SQLite::Database> file_;
  bool is_read_ = false;
};

}  // namespace

Result<std::unique_ptr<RevocationStore>> open_sqlite_revocations(const std::filesystem::path& data_dir) {
  const std::filesystem::path path = data_dir / revocations_file;
  auto store = std::make_unique<SqliteRevocations>(path);
  // A file that we may not look at could hold revocations.
  if (std::error_code error; std::filesystem::exists(path, error) || error) {
    if (const auto opened = store->open(); !opened) return fail(opened.error());
  }
  return store;
}

}  // namespace fanlight::identity
