#include "data/schema/watch.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/monitoring/log.h"
#include "data/schema/access.h"
#include "data/schema/build.h"
#include "drivers/postgres/errors.h"

namespace fanlight::data {
namespace {

constexpr Duration least_pause_between_looks = 20ms;
constexpr Duration catalog_patience = 10s;

// A statement can fail because DDL raced with it. Only a run of failures is an outage.
constexpr int failed_looks_before_outage = 4;
constexpr std::string_view lock_timeout_state = "55P03";

std::string to_whom(const std::string& role) {
  if (role.empty()) return "";
  return role == login_role_key ? " to the login's own role" : " to role " + role;
}

void log_closure_changes(std::string_view kind, const Closures& before, const Closures& now) {
  for (const auto& [key, text] : now) {
    const auto known = before.find(key);
    if (known != before.end() && known->second == text) continue;
    log::warning("{} {} is closed{}: {}", kind, key.first, to_whom(key.second), text);
  }
  for (const auto& [key, text] : before) {
    if (now.contains(key) || now.contains({key.first, ""})) continue;
    log::info("{} {} is open again{}", kind, key.first, to_whom(key.second));
  }
}

void log_changes(BuiltSchema before, const BuiltSchema& now) {
  // Do not log "open again" for a collection or rule that a reload has removed.
  std::erase_if(before.closures,
                [&now](const auto& each) { return !now.schema->collections.contains(each.first.first); });
  std::erase_if(before.rule_closures, [&rules = now.schema->channel_rules](const auto& each) {
    return !rules.contains({each.first.first, false}) && !rules.contains({each.first.first, true});
  });
  log_closure_changes("collection", before.closures, now.closures);
  std::erase_if(before.function_closures,
                [&now](const auto& each) { return !now.schema->functions.contains(each.first.first); });
  log_closure_changes("function", before.function_closures, now.function_closures);
  log_closure_changes("channel rule", before.rule_closures, now.rule_closures);
  for (const auto& [name, text] : now.column_warnings) {
    if (before.column_warnings[name] != text) log::warning("collection {}: {}", name, text);
  }
}

}  // namespace

SchemaWatch::SchemaWatch(net::Loop& loop, const config::Config& config, Callbacks callbacks)
    : loop_{loop},
      config_{config},
      callbacks_{std::move(callbacks)},
      session_{loop,
               {.url = config_.database.unpooled_url(), .patience = catalog_patience},
               // Whatever ended this connection may have ended the other pollers' too.
               {.on_lost = [this] { pulse_.take_failure(loop_.now(), loop_.now()); }}} {
  timer_.start(0ms);
}

SchemaPtr SchemaWatch::newest() const {
  const std::lock_guard lock{served_mutex_};
  return is_resting_ ? nullptr : served_;
}

bool SchemaWatch::is_reachable() const {
  const std::lock_guard lock{served_mutex_};
  return served_ != nullptr;
}

Async<SchemaPtr> SchemaWatch::current() {
  postgres::database_pulse().note_request();
  if (is_resting_) co_return co_await refresh();
  if (!outage_) {
    Pending<> tried;
    before_first_try_.emplace_back(tried.callback());
    co_await tried;
  }
  co_return served_;
}

Async<SchemaPtr> SchemaWatch::refresh() {
  Pending<> looked;
  refreshing_.emplace_back(looked.callback());
  if (refreshing_.size() == 1) look_soon();
  co_await looked;
  co_return served_;
}

// Takes only the collections, functions and channels. Other settings need a restart, so the analysis must
// keep the values that the sessions use.
void SchemaWatch::reload(config::Config config, Task done) {
  next_config_ = config_;
  next_config_->collections = std::move(config.collections);
  next_config_->functions = std::move(config.functions);
  next_config_->channels = std::move(config.channels);
  reloading_.push_back(std::move(done));
  look_soon();
}

void SchemaWatch::look_soon() {
  if (looking_.is_idle())
    timer_.start(loop_.now() - last_look_end_ < least_pause_between_looks ? least_pause_between_looks : 0ms);
}

void SchemaWatch::on_timer() {
  if (pulse_.is_due(loop_.now()) || must_look()) return looking_.spawn(look());
  timer_.start(PulseTaker::quick_interval);
}

bool SchemaWatch::must_look() const {
  return !refreshing_.empty() || next_config_ || !probe_ || changes_.has_news(loop_.now());
}

Async<> SchemaWatch::look() {
  if (next_config_) {
    config_ = *std::exchange(next_config_, std::nullopt);
    probe_.reset();
  }
  std::vector<Task> served = std::exchange(refreshing_, {});
  auto updated = co_await take_pulse();
  if (!served.empty() || !probe_) changes_.forget();
  if (updated && changes_.take_news(loop_.now())) updated = co_await update_schema();
  is_resting_ = updated && pulse_.is_resting();
  if (updated) {
    failed_looks_ = 0;
    report_outage("");
  } else {
    changes_.forget();
    note_failure(updated.error());
  }
  for (Task& done : served) done();
  // During an outage nothing is served, not even the former collections, so a reload counts as done.
  if (!next_config_ && (updated || !outage_.value_or("").empty())) {
    for (Task& done : std::exchange(reloading_, {})) done();
  }
  last_look_end_ = loop_.now();
  timer_.start(refreshing_.empty() && !next_config_ ? PulseTaker::quick_interval : least_pause_between_looks);
}

// A beat that the database refuses is no outage. Everybody then polls without it.
Async<Result<void, postgres::DatabaseError>> SchemaWatch::take_pulse() {
  const Result<void, postgres::DatabaseError> success;
  const Instant sent_at = loop_.now();
  postgres::Batch batch;
  const postgres::StatementHandle beat = batch.add(PulseTaker::statement());
  const postgres::BatchResult result = co_await session_.run(std::move(batch));
  if (!result.error) {
    pulse_.take(result[beat].text(0, 0), sent_at, loop_.now());
    co_return success;
  }
  pulse_.take_failure(sent_at, loop_.now());
  if (result.error->kind == postgres::DatabaseError::Kind::statement) co_return success;
  co_return fail_with(*result.error);
}

Async<Result<void, postgres::DatabaseError>> SchemaWatch::update_schema() {
  const Result<void, postgres::DatabaseError> success;
  if (probe_) {
    postgres::Batch batch;
    const postgres::StatementHandle login = begin_catalog_read(batch);
    const postgres::StatementHandle probe = batch.add(*probe_);
    batch.add({"commit", {}, true});
    const postgres::BatchResult result = co_await session_.run(std::move(batch));
    if (result.error) co_return fail_with(*result.error);
    // The configuration can be reloaded in the middle of a reading, so its time is no part of the
    // fingerprint.
    if (result[probe].text(0, 0) == fingerprint_ && result[login].text(0, 3) == configuration_time_)
      co_return success;
  }
  CatalogReader reader{catalog_request(config_)};
  auto reading = co_await reader.read(session_);
  if (!reading) co_return fail_with(reading.error());
  const std::vector<std::string>& settings = reading->catalog.login_settings;
  if (std::exchange(login_settings_, settings).value_or(settings) != settings) {
    postgres::Connections::of(config_.database.url)->outdate_settings();
    postgres::Connections::of(config_.database.unpooled_url())->outdate_settings();
    // This reading had the former search path and time zone.
    co_return co_await update_schema();
  }
  adopt(std::move(*reading));
  co_return success;
}

void SchemaWatch::adopt(CatalogReading reading) {
  const bool is_complete = reading.catalog.has_policy_texts;
  // Without a probe the next look reads again.
  probe_ = is_complete ? std::optional{std::move(reading.probe)} : std::nullopt;
  fingerprint_ = std::move(reading.fingerprint);
  configuration_time_ = reading.catalog.configuration_time;

  const std::optional<std::set<postgres::HiddenColumn>> stored = reading.catalog.hidden_columns;
  if (stored) ever_hidden_.insert(stored->begin(), stored->end());
  reading.catalog.hidden_columns = ever_hidden_;
  BuiltSchema built = build_schema(config_, reading.catalog);
  ever_hidden_.insert(built.hidden_columns.begin(), built.hidden_columns.end());
  if (stored) store_hidden_but(*stored);

  if (built.version == reported_.version) return;
  log_changes(std::exchange(reported_, built), built);
  callbacks_.on_schema(std::move(built.schema));
}

void SchemaWatch::store_hidden_but(const std::set<postgres::HiddenColumn>& stored) {
  std::set<postgres::HiddenColumn> unstored;
  std::ranges::set_difference(ever_hidden_, stored, std::inserter(unstored, unstored.end()));
  if (unstored.empty()) return;
  session_.run(postgres::store_hidden_columns(unstored), [](const postgres::BatchResult& result) {
    if (result.error)
      log::warning("the hidden columns could not be recorded: {}", postgres::loggable(*result.error));
  });
}

void SchemaWatch::note_failure(const postgres::DatabaseError& error) {
  if (error.kind != postgres::DatabaseError::Kind::statement) {
    // A different PostgreSQL cluster may answer next, and its row versions would not be comparable.
    probe_.reset();
    report_outage(postgres::loggable(error));
  } else if (error.sqlstate != lock_timeout_state && ++failed_looks_ >= failed_looks_before_outage) {
    report_outage("the catalog cannot be read: " + postgres::loggable(error));
  }
}

void SchemaWatch::report_outage(const std::string& cause) {
  std::unique_lock lock{served_mutex_};
  served_ = cause.empty() ? reported_.schema : nullptr;
  lock.unlock();
  if (std::exchange(outage_, cause) != cause) callbacks_.on_outage(cause);
  for (Task& done : std::exchange(before_first_try_, {})) done();
}

}  // namespace fanlight::data
