#include "identity/identity_service.h"

#include "base/log.h"

namespace fanlight::identity {
namespace {

constexpr auto revocation_poll_interval = 500ms;
constexpr std::ptrdiff_t put_back_at_a_time = 1000;

Result<std::unique_ptr<RevocationStore>> open_revocations(net::Loop& loop, const config::Config& config) {
  if (!config.database.url.empty()) return open_postgres_revocations(loop, config.database);
  if (config.cluster.backend == config::ClusterConfig::Backend::redis)
    return open_redis_revocations(loop, config.cluster);
  return open_sqlite_revocations(loop, config.server.data_dir);
}

}  // namespace

Result<std::unique_ptr<IdentityService>> IdentityService::open(const config::Config& config) {
  auto identity_service = std::make_unique<IdentityService>(config);
  auto store = open_revocations(identity_service->thread_.loop(), config);
  if (!store) return fail(store.error());
  identity_service->store_ = std::move(*store);
  const bool is_shared = !config.database.url.empty() || config.cluster.is_on();
  if (std::error_code unseen;
      is_shared && std::filesystem::exists(config.server.data_dir / revocations_file, unseen))
    identity_service->unread_data_dir_ = config.server.data_dir;
  return identity_service;
}

IdentityService::IdentityService(const config::Config& config)
    : urgent_{thread_.loop(), config}, periodic_{thread_.loop(), config} {}

void IdentityService::start(std::function<void(const Revocation&)> on_foreign) {
  on_foreign_ = std::move(on_foreign);
  sweeper_.repeat(10min);
  thread_.loop().post([this] { catch_up(); });
  thread_.start();
}

void IdentityService::try_to_get_ready(net::Loop& caller, Task done) {
  thread_.loop().post([this, &caller, done = std::move(done)]() mutable {
    if (is_ready_) return caller.post(std::move(done));
    waiting_for_read_.emplace_back(
        [&caller, done = std::move(done)]() mutable { caller.post(std::move(done)); });
    catch_up();
  });
}

void IdentityService::catch_up() {
  if (std::exchange(is_reading_, true)) return;
  if (!unread_data_dir_.empty()) return read_own_file();
  store_->read_more([this](const RevocationStore::Page& page) { take(page); });
}

// Reads the revocations in the data folder's SQLite file. The file is closed again at once, since other nodes
// may have the same folder.
void IdentityService::read_own_file() {
  const auto file = open_sqlite_revocations(thread_.loop(), unread_data_dir_);
  if (!file) return take(fail(file.error()));
  (*file)->read_more([this](const RevocationStore::Page& page) {
    if (!page) return take(page);
    unread_data_dir_.clear();
    for (const Revocation& revocation : page->revocations) revocations_.add(revocation);
    read_again_.emplace();
    is_reading_ = false;
    catch_up();
  });
}

void IdentityService::put_back() {
  if (missing_.empty() || std::exchange(is_putting_back_, true)) return;
  const auto count = std::min(std::ssize(missing_), put_back_at_a_time);
  store_->add(std::vector(missing_.begin(), missing_.begin() + count),
              [this, count](const Result<void>& stored) {
                is_putting_back_ = false;
                if (stored) {
                  missing_.erase(missing_.begin(), missing_.begin() + count);
                  put_back();
                } else if (std::exchange(last_put_back_failure_, stored.error()) != stored.error()) {
                  log::error("revocations that the store lacks cannot be put into it: {}", stored.error());
                }
              });
}

void IdentityService::find_missing() {
  if (!read_again_) return;
  for (Revocation& known : revocations_.all()) {
    if (read_again_->add(known)) missing_.push_back(std::move(known));
  }
  read_again_.reset();
}

void IdentityService::take(const RevocationStore::Page& page) {
  is_reading_ = false;
  if (page) {
    if (page->starts_over) read_again_.emplace();
    for (const Revocation& revocation : page->revocations) {
      if (read_again_) read_again_->add(revocation);
      if (revocations_.add(revocation) && is_ready_) on_foreign_(revocation);
    }
    if (!page->revocations.empty()) return catch_up();
    find_missing();
    put_back();
    is_ready_ = true;
    last_failure_.clear();
  } else if (std::exchange(last_failure_, page.error()) != page.error()) {
    log::error("the revocations cannot be read{}: {}",
               is_ready_ ? "" : ", and no token is accepted until they can", page.error());
  }
  for (Task& task : std::exchange(waiting_for_read_, {})) task();
  next_read_.start(revocation_poll_interval);
}

void IdentityService::store(Revocation revocation, net::Loop& caller, Callback<Result<void>> done) {
  thread_.loop().post([this, &caller, revocation = std::move(revocation), done = std::move(done)]() mutable {
    store_->add({&revocation, 1}, [this, &caller, due = revocation.issued_before,
                                   done = std::move(done)](Result<void> stored) mutable {
      if (!stored) log::error("a revocation could not be stored: {}", stored.error());
      held_answers_.emplace(due, [&caller, stored = std::move(stored), done = std::move(done)]() mutable {
        caller.answer(std::move(done), std::move(stored));
      });
      send_due_answers();
    });
  });
}

void IdentityService::send_due_answers() {
  const WallTime now = wall_now();
  while (!held_answers_.empty() && held_answers_.begin()->first <= now)
    held_answers_.extract(held_answers_.begin()).mapped()();
  if (!held_answers_.empty()) next_answer_.start(held_answers_.begin()->first - now);
}

void IdentityService::recheck_credentials(std::vector<PrincipalPtr> principals, Pace pace, net::Loop& caller,
                                          Callback<std::vector<Verdict>> done) {
  CredentialRechecker& rechecker = pace == Pace::urgent ? urgent_ : periodic_;
  thread_.loop().post(
      [this, &rechecker, &caller, principals = std::move(principals), done = std::move(done)]() mutable {
        rechecker.recheck_credentials(principals, [this, &caller, principals, done = std::move(done)](
                                                      std::vector<Verdict> verdicts) mutable {
          keep_sign_outs(principals, verdicts);
          caller.answer(std::move(done), std::move(verdicts));
        });
      });
}

void IdentityService::keep_sign_outs(const std::vector<PrincipalPtr>& asked,
                                     const std::vector<Verdict>& verdicts) {
  const WallTime now = wall_now();
  for (size_t index = 0; index < asked.size(); ++index) {
    auto revocation = lasting_sign_out(*asked[index], verdicts[index], now);
    if (!revocation || revocations_.covers(*asked[index])) continue;
    revocations_.add(*revocation);
    on_foreign_(*revocation);
    missing_.push_back(std::move(*revocation));
    put_back();
  }
}

}  // namespace fanlight::identity
