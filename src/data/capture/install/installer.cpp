#include "data/capture/install/installer.h"

#include <algorithm>
#include <array>

#include "data/capture/transaction.h"
#include "drivers/postgres/errors.h"
#include "drivers/postgres/own_schema/migrations.h"

namespace fanlight::data {
namespace {

constexpr Duration survey_interval = 2s;
constexpr Duration outage_pause = 250ms;
constexpr Duration retry_pause_step = 100ms;

// An application's transaction can block installation on a table for hours. The table is read on a timer
// meanwhile, so the node waits no longer than this before it counts installation as finished.
constexpr Duration longest_wait_for_tables = 10s;

}  // namespace

bool is_passing_failure(const postgres::DatabaseError& error) {
  // Locks, conflicts, resources, cancellation, and races with somebody else's DDL.
  constexpr std::array<std::string_view, 8> states{"55P03", "40",    "53",    "57",
                                                   "42P01", "42710", "23505", "XX000"};
  return error.kind != postgres::DatabaseError::Kind::statement ||
         std::ranges::any_of(states,
                             [&](std::string_view state) { return error.sqlstate.starts_with(state); });
}

Installer::Installer(net::Loop& loop, const config::DatabaseConfig& config, Callbacks callbacks)
    : mode_{config.capture},
      callbacks_{std::move(callbacks)},
      session_{loop, {.url = config.unpooled_url(), .keeps_statements = mode_ != config::CaptureMode::off}},
      timer_{loop, [this] { survey(); }} {
  survey_now();
}

void Installer::watch(std::set<postgres::Oid> tables) {
  tables_ = std::move(tables);
  knows_tables_ = true;
  setbacks_.steps.clear();
  survey_now();
}

void Installer::survey_now() {
  is_outdated_ = true;
  if (!is_busy_) timer_.start(0ms);
}

void Installer::set_stream_fault(std::string fault) {
  if (fault.empty() == setbacks_.stream.empty()) return;
  setbacks_.stream = std::move(fault);
  survey_now();
}

void Installer::survey() {
  is_busy_ = true;
  is_outdated_ = false;
  SurveyTransaction transaction{tables_};
  postgres::Batch batch = transaction.batch();
  session_.run(std::move(batch), [this, transaction = std::move(transaction),
                                  are_known = knows_tables_](const postgres::BatchResult& result) {
    if (result.error) {
      if (!is_passing_failure(*result.error)) installation_ = Installation::without_schema;
      callbacks_.on_failure(*result.error);
      is_outdated_ = false;
      return finish(outage_pause);
    }
    const CaptureSurvey found = transaction.read(result);
    const CapturePlan plan = plan_capture(found, mode_, setbacks_);
    callbacks_.on_plan(plan);
    if (are_known) note_progress(found, plan);
    start_steps(plan);
  });
}

// A plan leaves out what the login may not do and what the database has refused, so those hold nothing up.
void Installer::note_progress(const CaptureSurvey& survey, const CapturePlan& plan) {
  const bool has_schema = survey.schema_version == postgres::latest_schema_version() && plan.refusal.empty();
  if (!has_schema && !plan.lacks_schema && plan.refusal.empty()) return;
  const Instant now = monotonic_now();
  capture_deadline_ = std::min(capture_deadline_, now + longest_wait_for_tables);
  if (!plan.has_steps() || now >= capture_deadline_)
    installation_ = has_schema ? Installation::done : Installation::without_schema;
}

void Installer::start_steps(const CapturePlan& plan) {
  if (!plan.steps.empty()) {
    groups_.emplace_back(plan.steps.begin(), plan.steps.end());
  } else {
    for (const auto& [oid, table] : plan.tables)
      if (!table.steps.empty()) groups_.emplace_back(table.steps.begin(), table.steps.end());
  }
  if (groups_.empty()) {
    attempts_ = 0;
    return finish(survey_interval);
  }
  run_next_step();
}

void Installer::run_next_step() {
  while (!groups_.empty() && groups_.front().empty()) groups_.pop_front();
  if (groups_.empty()) {
    // Each attempt holds up the table's writers for a moment, so repeated ones come ever more rarely.
    steps_done_.clear();
    return finish(std::clamp<Duration>((attempts_++ - 1) * retry_pause_step, 0ms, survey_interval));
  }
  if (steps_done_.contains(groups_.front().front())) {
    groups_.front().pop_front();
    return run_next_step();
  }
  session_.run(capture_transaction({{groups_.front().front()}}, true),
               [this](const postgres::BatchResult& result) {
                 if (result.error) {
                   on_step_failed(*result.error);
                 } else {
                   steps_done_.insert(std::move(groups_.front().front()));
                   groups_.front().pop_front();
                 }
                 run_next_step();
               });
}

void Installer::on_step_failed(const postgres::DatabaseError& error) {
  if (!is_passing_failure(error)) setbacks_.steps[groups_.front().front()] = postgres::loggable(error);
  groups_.front().clear();
  if (error.kind != postgres::DatabaseError::Kind::statement) groups_.clear();
  callbacks_.on_failure(error);
}

void Installer::finish(Duration pause) {
  is_busy_ = false;
  timer_.start(is_outdated_ ? 0ms : pause);
}

}  // namespace fanlight::data
