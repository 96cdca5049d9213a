#include "data/live/patch/probe_runner.h"

#include <algorithm>

#include <fmt/format.h>

#include "data/budget.h"
#include "data/live/steps.h"
#include "data/read/read_transaction.h"

namespace fanlight::data {
namespace {

// Enough to make a transaction's own cost small, and few enough that its answers are decoded while the
// database works on the next.
constexpr size_t probes_per_transaction = 128;

constexpr size_t probes_between_time_checks = 16;

constexpr auto time_left_out = 30s;
constexpr auto time_left_out_on_suspicion = 3s;

// Probes can share a transaction if their keys are equal. Each table gets its own transactions, so that a
// migration on one table does not block the probes of another.
auto transaction_key(const Probe& probe) {
  const identity::SqlIdentity* identity = probe.asker ? probe.asker->identity.get() : nullptr;
  return std::tuple<std::string_view, std::string_view, bool, const Source*>{
      probe.snapshot, identity != nullptr ? std::string_view{identity->role} : "",
      identity != nullptr && identity->stands_for_all, probe.query->collection->source};
}

}  // namespace

struct ProbeRunner::Group {
  std::vector<Probe> probes;
  std::optional<ReadTransaction> transaction;
  std::vector<postgres::StatementHandle> statements;  // one for each probe
  bool is_given_up = false;
};

ProbeRunner::ProbeRunner(net::Loop& loop, const config::Config& config)
    : patience_{std::max<Duration>(config.live.max_wait / 2, 100ms)},
      time_zone_{config.database.time_zone},
      pool_{loop, direct_sessions(config.database), SessionBudget{config.database.pool_size}.probes,
            postgres::Pool::Waiting::unbounded},
      watchdog_{loop, [this] { give_up(); }} {}

void ProbeRunner::run(std::vector<Probe> probes, Task done) {
  if (probes.empty()) return done();
  done_ = std::move(done);
  std::ranges::stable_sort(probes, {}, transaction_key);
  for (Probe& probe : probes) {
    if (unanswered_.empty() || unanswered_.back()->probes.size() == probes_per_transaction ||
        transaction_key(unanswered_.back()->probes.back()) != transaction_key(probe)) {
      unanswered_.push_back(std::make_shared<Group>());
    }
    unanswered_.back()->probes.push_back(std::move(probe));
  }
  for (const auto& group : unanswered_) submit(group);
  watchdog_.start(patience_);
}

void ProbeRunner::submit(std::shared_ptr<Group> group) {
  const auto make_batch = [this, group] {
    if (group->is_given_up) return postgres::Batch{};
    ReadTransaction& transaction =
        group->transaction.emplace(ReadTransaction::Options{.timeout = patience_ / 2,
                                                            .time_zone = time_zone_,
                                                            .snapshot = group->probes.front().snapshot,
                                                            .uses_generic_plans = true});
    for (const Probe& probe : group->probes) {
      if ((group->statements.size() + 1) % probes_between_time_checks == 0)
        transaction.stop_if_older_than(patience_);
      group->statements.push_back(
          probe.asker ? transaction.read(*probe.asker->identity, *probe.query, *probe.statement)
                      : transaction.look(*probe.query->collection->source, *probe.statement));
    }
    if (group->probes.front().asker) probe_steps.add(group->probes.size());
    return transaction.finish();
  };
  // Each group is a separate owner in the pool, so that one run may use every session.
  const std::string owner = fmt::to_string(fmt::ptr(group.get()));
  pool_.run(owner, make_batch, [this, group = std::move(group)](const postgres::BatchResult& result) {
    finish(*group, result);
  });
}

bool ProbeRunner::leaves_out(const LiveQuery& query) const {
  const Instant now = monotonic_now();
  const auto slow = slow_users_.find(query.identity->uid);
  return now < query.unprobed_until || (slow != slow_users_.end() && now < slow->second);
}

void ProbeRunner::blame(const Group& group, const postgres::BatchResult& result) {
  if (!group.probes.front().asker || result.error->kind == postgres::DatabaseError::Kind::unavailable) return;
  const Instant now = monotonic_now();
  const auto reached = static_cast<size_t>(std::ranges::count_if(
      group.statements, [&result](postgres::StatementHandle each) { return result.has_succeeded(each); }));
  if (reached == group.statements.size() || !result.failed_at(group.statements[reached])) {
    for (size_t index = 0; index < reached; ++index)
      group.probes[index].asker->unprobed_until = now + time_left_out_on_suspicion;
    return;
  }
  LiveQuery& culprit = *group.probes[reached].asker;
  culprit.unprobed_until = now + time_left_out;
  absl::erase_if(slow_users_, [now](const auto& entry) { return entry.second < now; });
  if (result.error->sqlstate == "57014" && !culprit.identity->uid.empty())
    slow_users_[culprit.identity->uid] = now + time_left_out;
}

void ProbeRunner::finish(Group& group, const postgres::BatchResult& result) {
  using enum ReadTransaction::Verdict;
  const ReadTransaction::Verdict verdict = group.transaction ? group.transaction->verdict(result) : too_early;
  if (verdict == failed) blame(group, result);
  for (const Probe& probe : group.probes) {
    if (probe.asker) probe.asker->shape->cost.add_probe(result.took / group.probes.size());
  }
  if (group.is_given_up) return;
  for (size_t index = 0; verdict == sound && index < group.statements.size(); ++index)
    group.probes[index].take(result[group.statements[index]]);
  std::erase_if(unanswered_, [&](const auto& each) { return each.get() == &group; });
  if (!unanswered_.empty()) return watchdog_.start(patience_);
  watchdog_.stop();
  std::exchange(done_, nullptr)();
}

void ProbeRunner::give_up() {
  for (const auto& group : std::exchange(unanswered_, {})) group->is_given_up = true;
  std::exchange(done_, nullptr)();
}

}  // namespace fanlight::data
