#include "data/capture/coverage_table.h"

#include <algorithm>

#include "data/capture/transaction.h"

namespace fanlight::data {
namespace {

bool captures_alike(const TablePlan& left, const TablePlan& right) {
  return left.method == right.method && left.is_installed == right.is_installed &&
         std::ranges::equal(left.family, right.family, [](const Relative& one, const Relative& other) {
           return one.oid == other.oid && one.signature == other.signature;
         });
}

}  // namespace

void CoverageTable::watch(const std::set<postgres::Oid>& tables) {
  for (auto& [table, entry] : entries_)
    if (!tables.contains(table)) entry = {.is_watched = false};
  for (const postgres::Oid table : tables) entries_[table].is_watched = true;
}

void CoverageTable::apply(const CapturePlan& plan) {
  std::erase_if(entries_, [](const auto& each) { return !each.second.is_watched; });
  wal_routes_.clear();
  trigger_routes_.clear();
  relations_.clear();
  for (const auto& [table, planned] : plan.tables) {
    if (!is_watched(table)) continue;
    Entry& entry = entries_.at(table);
    const bool is_news = !entry.plan || !captures_alike(*entry.plan, planned);
    if (is_news) entry.plan = planned;
    if (planned.is_installed) {
      add_routes(planned.method == CaptureMethod::wal ? wal_routes_ : trigger_routes_, table, planned);
      for (const Relative& each : planned.family) relations_.insert(each.oid);
    }
    if (is_news)
      start_over(table, entry, planned.method == CaptureMethod::none ? Coverage::none : Coverage::pending);
  }
}

void CoverageTable::set_running(CaptureMethod source, bool is_running) {
  const bool has_changed = is_running ? running_.insert(source).second : running_.erase(source) > 0;
  if (!has_changed) return;
  for (auto& [table, entry] : entries_)
    if (entry.plan && entry.plan->method == source) start_over(table, entry);
}

void CoverageTable::restart_all() {
  for (auto& [table, entry] : entries_)
    if (entry.coverage != Coverage::none) start_over(table, entry);
}

const ChangeRoutes& CoverageTable::routes(CaptureMethod source) const {
  return source == CaptureMethod::wal ? wal_routes_ : trigger_routes_;
}

bool CoverageTable::has_full(CaptureMethod source) const {
  return std::ranges::any_of(entries_, [source](const auto& each) {
    return each.second.coverage == Coverage::full && each.second.plan->method == source;
  });
}

bool CoverageTable::is_watched(postgres::Oid table) const {
  const auto found = entries_.find(table);
  return found != entries_.end() && found->second.is_watched;
}

bool CoverageTable::check_signatures(Stamp asked,
                                     const std::map<postgres::Oid, std::string_view>& signatures) {
  const auto has_changed = [&](const Relative& each) {
    const auto found = signatures.find(each.oid);
    return found == signatures.end() || found->second != each.signature;
  };
  bool is_any_outdated = false;
  for (auto& [table, entry] : entries_) {
    if (!entry.plan || !entry.plan->is_installed || entry.since > asked) continue;
    if (std::ranges::none_of(entry.plan->family, has_changed)) continue;
    is_any_outdated = true;
    entry.plan.reset();
    start_over(table, entry);
  }
  return is_any_outdated;
}

bool CoverageTable::waits_for_writers(const Entry& entry) const {
  return entry.coverage == Coverage::pending && entry.plan && entry.plan->is_installed &&
         running_.contains(entry.plan->method);
}

bool CoverageTable::waits_for_writers() const {
  return std::ranges::any_of(entries_, [this](const auto& each) { return waits_for_writers(each.second); });
}

postgres::Statement CoverageTable::writers_query() const {
  // A transaction keeps its locks until snapshots can see it, and has an id once it has changed a row.
  return postgres::Statement{R"(
    with locks as materialized (select * from pg_locks where granted)
    select writing.relation, own.transactionid from locks writing join locks own using (virtualtransaction)
    where writing.relation = any($1::oid[]) and writing.mode = 'RowExclusiveLock'
      and writing.database = (select oid from pg_database where datname = current_database())
      and own.locktype = 'transactionid' and own.mode = 'ExclusiveLock')",
                             {postgres::oid_array(relations_)}};
}

void CoverageTable::take_writers(Stamp asked, const postgres::Rows& rows) {
  std::map<postgres::Oid, std::vector<std::string>> writers_by_relation;
  for (int row = 0; row < rows.size(); ++row)
    writers_by_relation[to_oid(rows.text(row, 0))].emplace_back(rows.text(row, 1));
  for (auto& [table, entry] : entries_) {
    if (!waits_for_writers(entry) || entry.since > asked) continue;
    std::set<std::string> remaining;
    for (const Relative& each : entry.plan->family) {
      for (const std::string& writer : writers_by_relation[each.oid])
        if (!entry.writers || entry.writers->contains(writer)) remaining.insert(writer);
    }
    entry.writers = std::move(remaining);
    if (entry.writers->empty()) announce(table, entry, Coverage::full);
  }
}

void CoverageTable::start_over(postgres::Oid table, Entry& entry, Coverage coverage) {
  entry.since = ++stamp_;
  entry.writers.reset();
  announce(table, entry, coverage);
}

void CoverageTable::announce(postgres::Oid table, Entry& entry, Coverage coverage) {
  if (std::exchange(entry.coverage, coverage) != coverage) on_coverage_(table, coverage);
}

}  // namespace fanlight::data
