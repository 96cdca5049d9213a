#pragma once

#include "data/live/change_log.h"
#include "data/live/patch/probe_runner.h"
#include "data/live/route/site_index.h"

namespace fanlight::data {

// For one table in one round: walks back from the changed rows to the live queries that they may concern.
// Each walk is one statement for each snapshot, however many queries there are.
class Router : Pinned {
 public:
  // The arguments must outlive the router.
  Router(postgres::Oid table, const TableDelta& delta, const CurrentSnapshot& before,
         const CurrentSnapshot& after);

  // Appends the look-ups that concerned() needs for the site. Run them first; one that fails only widens the
  // match.
  void add_looks(std::vector<Probe>& looks, const SiteIndex& index, const SiteRoutes& site);

  // Gives nullopt if the change may concern all of the index's queries.
  [[nodiscard]] std::optional<QuerySet> concerned(const SiteIndex& index, const SiteRoutes& site) const;

  [[nodiscard]] postgres::Oid table() const { return table_; }

 private:
  // The values that a statement returned in one snapshot, by key. Absent if they are not known.
  using Values = std::optional<absl::flat_hash_map<std::string, std::vector<std::string>>>;
  using Answer = std::array<Values, 2>;

  void ask(std::vector<Probe>& looks, const QueryPtr& query, const std::string& sql, bool only_updates);
  [[nodiscard]] const Answer* answer_to(const std::string& sql) const;
  [[nodiscard]] std::vector<std::string> changed_keys(const SiteRoutes& site) const;
  [[nodiscard]] std::optional<QuerySet> follow(const SiteIndex& index, const Route& route,
                                               const std::vector<std::string>& keys) const;

  postgres::Oid table_;
  const TableDelta& delta_;
  std::array<std::string, 2> snapshots_;
  bool is_whole_;
  absl::node_hash_map<std::string, Answer> answers_;
};

}  // namespace fanlight::data
