#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "data/capture/commit_builder.h"

namespace fanlight::data {

// Tracks the coverage of each watched table, and the facts that it depends on. It does no I/O.
//
// A table's coverage becomes full once capture is installed on it, its source (the WAL stream or the trigger
// log) is running, and the transactions that were already writing to it have ended, since their earlier
// changes may have gone unrecorded.
//
// Answers from the database arrive later, so each query carries the `Stamp` of when it was sent. Its answer
// is not applied to a table that has started over since.
class CoverageTable {
 public:
  using Stamp = std::uint64_t;

  // The callback may call watch().
  explicit CoverageTable(Callback<postgres::Oid, Coverage> on_coverage)
      : on_coverage_{std::move(on_coverage)} {}

  void watch(const std::set<postgres::Oid>& tables);
  void apply(const CapturePlan& plan);

  // Stopping a source makes its tables start over, even if it starts again at once.
  void set_running(CaptureMethod source, bool is_running);
  void restart_all();

  [[nodiscard]] Stamp stamp() const { return stamp_; }
  [[nodiscard]] const ChangeRoutes& routes(CaptureMethod source) const;
  [[nodiscard]] bool has_full(CaptureMethod source) const;
  [[nodiscard]] bool is_watched(postgres::Oid table) const;

  // check_signatures() takes the current signatures of relations(). A table with a signature that differs
  // from its plan's waits for a new plan. Returns true if any table does.
  [[nodiscard]] const std::set<postgres::Oid>& relations() const { return relations_; }
  bool check_signatures(Stamp asked, const std::map<postgres::Oid, std::string_view>& signatures);

  [[nodiscard]] bool waits_for_writers() const;
  [[nodiscard]] postgres::Statement writers_query() const;
  void take_writers(Stamp asked, const postgres::Rows& rows);

 private:
  struct Entry {
    bool is_watched = true;  // entries are erased only by apply(), which no callback can reach
    Coverage coverage = Coverage::pending;
    std::optional<TablePlan> plan;
    Stamp since = 0;
    std::optional<std::set<std::string>> writers;
  };

  [[nodiscard]] bool waits_for_writers(const Entry& entry) const;
  void start_over(postgres::Oid table, Entry& entry, Coverage coverage = Coverage::pending);
  void announce(postgres::Oid table, Entry& entry, Coverage coverage);

  Callback<postgres::Oid, Coverage> on_coverage_;
  std::map<postgres::Oid, Entry> entries_;
  std::set<CaptureMethod> running_;
  ChangeRoutes wal_routes_;
  ChangeRoutes trigger_routes_;
  std::set<postgres::Oid> relations_;
  Stamp stamp_ = 0;
};

}  // namespace fanlight::data
