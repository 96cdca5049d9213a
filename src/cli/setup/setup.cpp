#include "cli/setup/setup.h"

#include <thread>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/catalog_reading.h"
#include "cli/output.h"
#include "data/capture/install/ddl.h"
#include "data/capture/install/installer.h"
#include "data/capture/install/report.h"
#include "data/capture/transaction.h"
#include "data/schema/watch.h"
#include "drivers/postgres/own_schema/migrations.h"
#include "drivers/postgres/own_schema/removal.h"

namespace fanlight::cli {
namespace {

constexpr auto setup_patience = 60s;
constexpr auto removal_retry_pause = 200ms;

Result<std::set<postgres::Oid>> tables_to_set_up(const config::Config& config) {
  net::Loop loop;
  Result<std::set<postgres::Oid>> tables;
  const data::SchemaWatch watch{
      loop,
      config,
      {.on_schema = [&](const data::SchemaPtr& schema) { tables = data::tables_behind(*schema); },
       .on_outage =
           [&](const std::string& reason) {
             if (!reason.empty()) tables = database_failure(reason);
             loop.stop();
           }}};
  loop.run();
  return tables;
}

Result<void> print_installation(const config::DatabaseConfig& config, const std::set<postgres::Oid>& tables) {
  data::SurveyTransaction survey{tables};
  const postgres::BatchResult result = postgres::run_and_wait(config.unpooled_url(), survey.batch());
  if (result.error) return database_failure(result.error->message);
  return print_line(data::installation_script(survey.read(result), config.capture));
}

// Installs what it can, and returns the plan that is left when nothing more can be installed.
Result<data::CapturePlan> install_all(const config::DatabaseConfig& config,
                                      const std::set<postgres::Oid>& tables) {
  net::Loop loop;
  Result<data::CapturePlan> outcome = fail("the installation does not come to an end");
  net::Timer deadline{loop, [&] { loop.stop(); }};
  deadline.start(setup_patience);
  data::Installer installer{loop,
                            config,
                            {.on_plan =
                                 [&](const data::CapturePlan& plan) {
                                   if (plan.has_steps()) return;
                                   outcome = plan;
                                   loop.stop();
                                 },
                             .on_failure =
                                 [&](const postgres::DatabaseError& error) {
                                   outcome = database_failure(error.message);
                                   if (error.kind != postgres::DatabaseError::Kind::statement) loop.stop();
                                 }}};
  installer.watch(tables);
  loop.run();
  return outcome;
}

Result<void> tell_installation(const data::CapturePlan& plan) {
  if (!plan.refusal.empty()) return fail(escape_controls(plan.refusal));
  std::string lines = plan.lacks_schema ? ""
                                        : fmt::format("the schema fanlight has version {}\n",
                                                      postgres::latest_schema_version());
  bool lacks_rights = plan.lacks_schema;
  for (const auto& [oid, table] : plan.tables) {
    lacks_rights |= table.lacks_rights;
    lines +=
        escape_controls(fmt::format("changes to {} are seen {}", table.name, data::describe_method(table))) +
        '\n';
  }
  auto printed = lines.empty() ? Result<void>{} : print_line(trim(lines));
  if (!lacks_rights) return printed;
  return fail(fmt::format("the login may not install everything; {}", data::missing_rights_advice));
}

Result<void> run_patiently(const std::string& url, const std::string& step) {
  for (const Instant deadline = monotonic_now() + setup_patience;;
       std::this_thread::sleep_for(removal_retry_pause)) {
    const auto error = postgres::run_and_wait(url, data::capture_transaction({{step}}, true)).error;
    if (!error) return {};
    if (error->kind != postgres::DatabaseError::Kind::statement || !data::is_passing_failure(*error) ||
        monotonic_now() > deadline)
      return database_failure(error->message);
  }
}

Result<postgres::Rows> read_installed(const std::string& url, postgres::Statement query) {
  postgres::Batch batch = data::begin_capture_transaction(false);
  const postgres::StatementHandle answer = batch.add(std::move(query));
  postgres::BatchResult result = postgres::run_and_wait(url, data::end_capture_transaction(std::move(batch)));
  if (result.error) return database_failure(result.error->message);
  return std::move(result[answer]);
}

Result<void> tell_removal(const std::string& url) {
  const auto leftovers = read_installed(url, postgres::leftovers_query());
  if (!leftovers) return fail(leftovers.error());
  std::string lines;
  for (int row = 0; row < leftovers->size(); ++row) lines += escape_controls(leftovers->text(row, 0)) + '\n';
  return print_line(
      fmt::format("{}removed everything {}that Fanlight installed", lines, lines.empty() ? "" : "else "));
}

Result<void> remove_installation(const std::string& url, bool only_prints) {
  const auto removals = read_installed(url, data::removal_query());
  if (!removals) return fail(removals.error());
  std::vector<std::string> steps{postgres::removal_check_sql()};
  for (int row = 0; row < removals->size(); ++row) steps.emplace_back(removals->text(row, 0));
  steps.push_back(postgres::drop_own_objects_sql());
  for (const std::string& step : steps)
    if (auto done = only_prints ? print_line(step + ';') : run_patiently(url, step); !done) return done;
  return only_prints ? Result<void>{} : tell_removal(url);
}

}  // namespace

Result<void> run_setup(const config::Config& config, SetupRequest request) {
  const config::DatabaseConfig& database = config.database;
  if (database.url.empty()) return fail("database.url is not set, so there is nothing to set up");
  if (request.removes) return remove_installation(database.unpooled_url(), request.only_prints);
  return tables_to_set_up(config).and_then([&](const std::set<postgres::Oid>& tables) {
    return request.only_prints ? print_installation(database, tables)
                               : install_all(database, tables).and_then(tell_installation);
  });
}

}  // namespace fanlight::cli
