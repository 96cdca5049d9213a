#include "data/schema/watch.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/log.h"
#include "data/schema/access.h"
#include "data/schema/build.h"
#include "drivers/postgres/errors.h"

namespace fanlight::data {
namespace {

constexpr Duration catalog_poll_interval = 250ms;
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
  log_closure_changes("channel rule", before.rule_closures, now.rule_closures);
  for (const auto& [name, text] : now.column_warnings) {
    if (before.column_warnings[name] != text) log::warning("collection {}: {}", name, text);
  }
}

}  // namespace

class SchemaWatch::Poller : Pinned {
 public:
  Poller(net::Loop& loop, config::Config config, Callbacks callbacks)
      : config_{std::move(config)},
        callbacks_{std::move(callbacks)},
        session_{loop, {.url = config_.database.unpooled_url(), .patience = catalog_patience}},
        timer_{loop, [this] { look(); }} {
    timer_.start(0ms);
  }

  void refresh(Task done) {
    waiting_.push_back(std::move(done));
    if (is_looking_ || waiting_.size() > 1) return;
    timer_.start(monotonic_now() - last_look_end_ < least_pause_between_looks ? least_pause_between_looks
                                                                              : 0ms);
  }

  // Takes only the collections and channels. Other settings need a restart, so the analysis must keep the
  // values that the sessions use.
  void reload(config::Config fresh, Task done) {
    next_config_ = config_;
    next_config_->collections = std::move(fresh.collections);
    next_config_->channels = std::move(fresh.channels);
    reloading_.push_back(std::move(done));
    refresh([] {});
  }

 private:
  void look() {
    if (next_config_) {
      config_ = *std::exchange(next_config_, std::nullopt);
      probe_.reset();
    }
    is_looking_ = true;
    served_ = std::exchange(waiting_, {});
    if (!probe_) return read_catalog();
    postgres::Batch batch;
    begin_catalog_read(batch);
    const postgres::StatementHandle probe = batch.add(*probe_);
    batch.add({"commit", {}, true});
    session_.run(std::move(batch), [this, probe](const postgres::BatchResult& result) {
      if (result.error) return end_look(result.error);
      result[probe].text(0, 0) == fingerprint_ ? end_look({}) : read_catalog();
    });
  }

  void read_catalog() {
    reader_.emplace(session_, catalog_request(config_),
                    [this](Result<CatalogReading, postgres::DatabaseError> reading) {
                      if (!reading) return end_look(reading.error());
                      adopt(std::move(*reading));
                      end_look({});
                    });
  }

  void adopt(CatalogReading reading) {
    const bool is_complete = reading.catalog.has_policy_texts;
    // Without a probe the next look reads again.
    probe_ = is_complete ? std::optional{std::move(reading.probe)} : std::nullopt;
    fingerprint_ = std::move(reading.fingerprint);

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

  void store_hidden_but(const std::set<postgres::HiddenColumn>& stored) {
    std::set<postgres::HiddenColumn> unstored;
    std::ranges::set_difference(ever_hidden_, stored, std::inserter(unstored, unstored.end()));
    if (unstored.empty()) return;
    session_.run(postgres::store_hidden_columns(unstored), [](const postgres::BatchResult& result) {
      if (result.error)
        log::warning("the hidden columns could not be recorded: {}", postgres::loggable(*result.error));
    });
  }

  void end_look(const std::optional<postgres::DatabaseError>& error) {
    if (!error) {
      failed_looks_ = 0;
      report_outage("");
    } else if (error->kind != postgres::DatabaseError::Kind::statement) {
      // A different PostgreSQL cluster may answer next, and its row versions would not be comparable.
      probe_.reset();
      report_outage(postgres::loggable(*error));
    } else if (error->sqlstate != lock_timeout_state && ++failed_looks_ >= failed_looks_before_outage) {
      report_outage("the catalog cannot be read: " + postgres::loggable(*error));
    }
    for (Task& done : std::exchange(served_, {})) done();
    // During an outage nothing is served, not even the former collections, so a reload counts as done.
    if (!next_config_ && (!error || !outage_.value_or("").empty())) {
      for (Task& done : std::exchange(reloading_, {})) done();
    }
    is_looking_ = false;
    last_look_end_ = monotonic_now();
    timer_.start(waiting_.empty() ? catalog_poll_interval : least_pause_between_looks);
  }

  void report_outage(const std::string& cause) {
    if (std::exchange(outage_, cause) != cause) callbacks_.on_outage(cause);
  }

  config::Config config_;
  std::optional<config::Config> next_config_;
  Callbacks callbacks_;
  postgres::DatabaseSession session_;
  std::optional<CatalogReader> reader_;
  net::Timer timer_;

  bool is_looking_ = false;
  Instant last_look_end_;
  int failed_looks_ = 0;
  std::vector<Task> waiting_;  // refresh() callbacks that wait for the next poll
  std::vector<Task> reloading_;
  std::vector<Task> served_;  // refresh() callbacks that the running poll will call
  std::optional<postgres::Statement> probe_;
  std::string fingerprint_;
  std::set<postgres::HiddenColumn> ever_hidden_;

  // What was last reported.
  BuiltSchema reported_;
  std::optional<std::string> outage_;
};

SchemaWatch::SchemaWatch(net::Loop& loop, const config::Config& config, Callbacks callbacks)
    : poller_{std::make_unique<Poller>(loop, config, std::move(callbacks))} {}

SchemaWatch::~SchemaWatch() = default;

void SchemaWatch::refresh(Task done) { poller_->refresh(std::move(done)); }

void SchemaWatch::reload(config::Config config, Task done) {
  poller_->reload(std::move(config), std::move(done));
}

}  // namespace fanlight::data
