#include "cli/setup.h"

#include <thread>

#include <fmt/core.h>

#include "base/text.h"
#include "capture/ddl.h"
#include "capture/installer.h"
#include "capture/report.h"
#include "capture/transaction.h"
#include "cli/catalog_reading.h"
#include "cli/output.h"
#include "postgres/migrations.h"
#include "postgres/removal.h"
#include "query/schema_watch.h"

namespace fanlight {
namespace {

constexpr auto setup_patience = 60s;
constexpr auto removal_retry_pause = 200ms;

Result<std::set<Oid>> tables_to_set_up(const Config& config) {
  Loop loop;
  Result<std::set<Oid>> tables;
  const SchemaWatch watch{loop,
                          config,
                          {.on_schema = [&](const SchemaPtr& schema) { tables = tables_behind(*schema); },
                           .on_outage =
                               [&](const std::string& reason) {
                                 if (!reason.empty()) tables = database_failure(reason);
                                 loop.stop();
                               }}};
  loop.run();
  return tables;
}

Result<void> print_installation(const DatabaseConfig& config, const std::set<Oid>& tables) {
  const BatchResult result = run_and_wait(config.unpooled_url(), survey_batch(tables));
  if (result.error) return database_failure(result.error->message);
  return print_line(installation_script(read_survey(tables, result), config.capture));
}

// The plan that is left when nothing more can be installed.
Result<CapturePlan> install_all(const DatabaseConfig& config, const std::set<Oid>& tables) {
  Loop loop;
  Result<CapturePlan> outcome = fail("the installation does not come to an end");
  Timer deadline{loop, [&] { loop.stop(); }};
  deadline.start(setup_patience);
  Installer installer{loop,
                      config,
                      {.on_plan =
                           [&](const CapturePlan& plan) {
                             if (plan.has_steps()) return;
                             outcome = plan;
                             loop.stop();
                           },
                       .on_failure =
                           [&](const DatabaseError& error) {
                             outcome = database_failure(error.message);
                             if (error.kind != DatabaseError::Kind::statement) loop.stop();
                           }}};
  installer.watch(tables);
  loop.run();
  return outcome;
}

Result<void> tell_installation(const CapturePlan& plan) {
  if (!plan.refusal.empty()) return fail(escape_controls(plan.refusal));
  std::string lines =
      plan.lacks_schema ? "" : fmt::format("the schema fanlight has version {}\n", latest_schema_version());
  bool lacks_rights = plan.lacks_schema;
  for (const auto& [oid, table] : plan.tables) {
    lacks_rights |= table.lacks_rights;
    lines +=
        escape_controls(fmt::format("changes to {} are seen {}", table.name, describe_method(table))) + '\n';
  }
  auto printed = lines.empty() ? Result<void>{} : print_line(trim(lines));
  if (!lacks_rights) return printed;
  return fail(fmt::format("the login may not install everything; {}", missing_rights_advice));
}

Result<void> run_patiently(const std::string& url, const std::string& step) {
  for (const Instant deadline = monotonic_now() + setup_patience;;
       std::this_thread::sleep_for(removal_retry_pause)) {
    const auto error = run_and_wait(url, capture_transaction({{step}}, true)).error;
    if (!error) return {};
    if (error->kind != DatabaseError::Kind::statement || !is_passing_failure(*error) ||
        monotonic_now() > deadline)
      return database_failure(error->message);
  }
}

Result<void> tell_removal(const std::string& url) {
  const BatchResult result = run_and_wait(url, capture_transaction({leftovers_query()}, false));
  if (result.error) return database_failure(result.error->message);
  const Rows& leftovers = result.rows[first_capture_result];
  std::string lines;
  for (int row = 0; row < leftovers.size(); ++row) lines += escape_controls(leftovers.text(row, 0)) + '\n';
  return print_line(
      fmt::format("{}removed everything {}that Fanlight installed", lines, lines.empty() ? "" : "else "));
}

Result<void> remove_installation(const std::string& url, bool only_prints) {
  const BatchResult result = run_and_wait(url, capture_transaction({removal_query()}, false));
  if (result.error) return database_failure(result.error->message);
  std::vector<std::string> steps{removal_check_sql()};
  const Rows& rows = result.rows[first_capture_result];
  for (int row = 0; row < rows.size(); ++row) steps.emplace_back(rows.text(row, 0));
  steps.push_back(drop_own_objects_sql());
  for (const std::string& step : steps)
    if (auto done = only_prints ? print_line(step + ';') : run_patiently(url, step); !done) return done;
  return only_prints ? Result<void>{} : tell_removal(url);
}

}  // namespace

Result<void> run_setup(const Config& config, SetupRequest request) {
  const DatabaseConfig& database = config.database;
  if (database.url.empty()) return fail("database.url is not set, so there is nothing to set up");
  if (request.removes) return remove_installation(database.unpooled_url(), request.only_prints);
  return tables_to_set_up(config).and_then([&](const std::set<Oid>& tables) {
    return request.only_prints ? print_installation(database, tables)
                               : install_all(database, tables).and_then(tell_installation);
  });
}

}  // namespace fanlight
