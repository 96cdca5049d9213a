#include "data/capture/install/report.h"

#include <absl/strings/str_join.h>

#include "base/monitoring/log.h"
#include "drivers/postgres/errors.h"

namespace fanlight::data {
namespace {

std::string general_warning(const CapturePlan& plan) {
  if (!plan.refusal.empty()) return "capture installs nothing: " + plan.refusal;
  if (plan.lacks_schema)
    return fmt::format("the login may not install or upgrade the schema fanlight; {}", missing_rights_advice);
  if (!plan.stranded_names.empty())
    return fmt::format("{}; `fanlight check` tells how to move them", stranded_warning(plan));
  return std::string{leaves_tables_unguarded(plan) ? unguarded_warning : ""};
}

}  // namespace

bool is_captured_as_asked(const TablePlan& table, config::CaptureMode mode) {
  return table.method == CaptureMethod::wal || mode == config::CaptureMode::off ||
         (table.method == CaptureMethod::trigger && mode != config::CaptureMode::wal);
}

bool leaves_tables_unguarded(const CapturePlan& plan) {
  return plan.wants_stream && !plan.is_guarded && plan.steps.empty();
}

std::string stranded_warning(const CapturePlan& plan) {
  return fmt::format(
      "the application has objects in our schema, where collections and rules do not find them: {}",
      plan.stranded_names);
}

void CaptureReport::tell(const CapturePlan& plan) {
  const std::string warning = general_warning(plan);
  if (std::exchange(warning_, warning) != warning && !warning.empty()) log::warning("{}", warning);

  std::map<std::pair<log::Level, std::string>, std::vector<std::string>> names_by_news;
  for (const auto& [oid, table] : plan.tables) {
    if (table.family.empty() || (table.method != CaptureMethod::none && !table.is_installed)) continue;
    std::string news = describe_method(table);
    if (table.lacks_rights) news += fmt::format("; {}", missing_rights_advice);
    if (std::exchange(told_[oid], news) == news) continue;
    names_by_news[{is_captured_as_asked(table, mode_) ? log::Level::info : log::Level::warning, news}]
        .push_back(table.name);
  }
  for (const auto& [news, names] : names_by_news)
    log::write(news.first, "coverage",
               fmt::format("changes to {} are seen {}", absl::StrJoin(names, ", "), news.second));
  std::erase_if(told_, [&](const auto& entry) { return !plan.tables.contains(entry.first); });
  if (!plan.has_steps()) failure_.clear();
}

void CaptureReport::tell(const postgres::DatabaseError& error) {
  // Outages are logged elsewhere, when SchemaWatch reports them.
  if (error.kind != postgres::DatabaseError::Kind::statement) return;
  const std::string cause = postgres::loggable(error);
  if (std::exchange(failure_, cause) != cause) log::warning("capture is held up: {}", cause);
}

}  // namespace fanlight::data
