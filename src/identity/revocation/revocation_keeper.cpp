#include "identity/revocation/revocation_keeper.h"

#include "base/monitoring/log.h"

namespace fanlight::identity {
namespace {

constexpr auto revocation_poll_interval = 500ms;
// What is known of the database's revocations counts as current for this long.
constexpr auto revocations_current_for = 1500ms;
constexpr auto longest_wait_for_revocations = 1s;
constexpr std::ptrdiff_t put_back_at_a_time = 1000;

Result<std::unique_ptr<RevocationStore>> open_revocations(net::Loop& loop, const config::Config& config) {
  if (!config.database.url.empty()) return open_postgres_revocations(loop, config.database);
  if (config.cluster.backend == config::ClusterConfig::Backend::redis)
    return open_redis_revocations(loop, config.cluster);
  return open_sqlite_revocations(config.server.data_dir);
}

}  // namespace

Result<void> RevocationKeeper::open(Callback<const Revocation&> on_foreign) {
  auto opened = open_revocations(loop_, config_);
  if (!opened) return fail(opened.error());
  store_ = std::move(*opened);
  std::error_code unseen;
  const bool is_shared = !config_.database.url.empty() || config_.cluster.is_on();
  has_unread_file_ = is_shared && std::filesystem::exists(config_.server.data_dir / revocations_file, unseen);
  on_foreign_ = std::move(on_foreign);
  sweeper_.repeat(10min);
  loop_.post([this] { catch_up(); });
  return {};
}

void RevocationKeeper::try_to_catch_up(Task done) {
  if (is_current(loop_.now())) return done();
  if (is_ready_ && waiting_for_read_.empty()) patience_.start(longest_wait_for_revocations);
  waiting_for_read_.push_back(std::move(done));
  catch_up();
}

void RevocationKeeper::release_waiting(Instant current_until) {
  patience_.stop();
  if (!config_.database.url.empty()) current_until_ = current_until;
  for (Task& task : std::exchange(waiting_for_read_, {})) task();
}

// Without a database there is no pulse, and so always a reason to read.
void RevocationKeeper::poll() {
  if (!reading_.is_idle()) return;
  const std::optional<Instant> unchanged = changes_.unchanged_until();
  if (!unchanged || changes_.has_news(loop_.now()) || !missing_.empty()) return catch_up();
  current_until_ = std::max(current_until_.load(), *unchanged + revocations_current_for);
  next_read_.start(revocation_poll_interval);
}

void RevocationKeeper::catch_up() {
  if (reading_.is_idle()) reading_.spawn(read_and_report());
}

Async<> RevocationKeeper::read_and_report() {
  changes_.note_look();
  Result<void> read;
  if (has_unread_file_) read = co_await read_own_file();
  if (read) read = co_await read_store();
  if (read) {
    if (putting_back_.is_idle()) putting_back_.spawn(put_back());
    is_ready_ = true;
    last_read_failure_.clear();
  } else if (std::exchange(last_read_failure_, read.error()) != read.error()) {
    log::error("the revocations cannot be read{}: {}",
               is_ready_ ? "" : ", and no token is accepted until they can", read.error());
  }
  if (!read) changes_.forget();
  release_waiting(read ? loop_.now() + revocations_current_for : never);
  next_read_.start(revocation_poll_interval);
}

// Reads the revocations in the data folder's SQLite file. The file is closed again at once, since other nodes
// may have the same folder.
Async<Result<void>> RevocationKeeper::read_own_file() {
  const auto file = open_sqlite_revocations(config_.server.data_dir);
  if (!file) co_return fail(file.error());
  const RevocationStore::Page page = co_await (*file)->read_more();
  if (!page) co_return fail(page.error());
  has_unread_file_ = false;
  for (const Revocation& revocation : page->revocations) revocations.add(revocation);
  read_again_.emplace();
  co_return {};
}

// Reads to the store's end. If it was read from its start, what it lacks is added to `missing_`.
Async<Result<void>> RevocationKeeper::read_store() {
  while (true) {
    const RevocationStore::Page page = co_await store_->read_more();
    if (!page) co_return fail(page.error());
    if (page->starts_over) read_again_.emplace();
    if (page->revocations.empty()) break;
    for (const Revocation& revocation : page->revocations) {
      if (read_again_) read_again_->add(revocation);
      if (revocations.add(revocation) && is_ready_) on_foreign_(revocation);
    }
  }
  if (!read_again_) co_return {};
  for (Revocation& known : revocations.all()) {
    if (read_again_->add(known)) missing_.push_back(std::move(known));
  }
  read_again_.reset();
  co_return {};
}

// After a failure, the next read tries again.
Async<> RevocationKeeper::put_back() {
  while (!missing_.empty()) {
    const auto count = std::min(std::ssize(missing_), put_back_at_a_time);
    const std::vector<Revocation> some(missing_.begin(), missing_.begin() + count);
    const Result<void> stored = co_await store_->add(some);
    if (!stored) {
      if (std::exchange(last_put_back_failure_, stored.error()) != stored.error())
        log::error("revocations that the store lacks cannot be put into it: {}", stored.error());
      co_return;
    }
    missing_.erase(missing_.begin(), missing_.begin() + count);
  }
}

Async<> RevocationKeeper::store_and_answer(Revocation revocation, Callback<Result<void>> done) {
  const std::span<const Revocation> one{&revocation, 1};
  const Result<void> stored = co_await store_->add(one);
  if (!stored) log::error("a revocation could not be stored: {}", stored.error());
  while (wall_now() < revocation.issued_before) co_await loop_.sleep(revocation.issued_before - wall_now());
  done(stored);
}

void RevocationKeeper::keep_sign_out(const Principal& principal, const Verdict& verdict) {
  auto revocation = lasting_sign_out(principal, verdict, wall_now());
  if (!revocation || revocations.covers(principal)) return;
  revocations.add(*revocation);
  on_foreign_(*revocation);
  missing_.push_back(std::move(*revocation));
  if (putting_back_.is_idle()) putting_back_.spawn(put_back());
}

}  // namespace fanlight::identity
