#include "data/live/change_log.h"

namespace fanlight::data {
namespace {

constexpr size_t max_waiting_weight = 16 * megabyte;

// The newest commits are always kept one by one. We assume that a commit is visible by the time this many
// later ones have been reported, so older ones can be merged without checking a snapshot.
constexpr size_t min_commits_kept = 4096;

size_t weight_of(const Commit& commit) {
  size_t weight = sizeof(Commit);
  for (const TableChange& table : commit.tables) {
    weight += sizeof(TableChange);
    for (const RowChange& row : table.rows) weight += sizeof(RowChange) + row.key.size();
  }
  return weight;
}

void forget_keys(Commit& commit) {
  for (TableChange& table : commit.tables) table = {.table = table.table, .is_whole = true};
}

struct Kinds {
  bool inserted = false;
  bool deleted = false;
};

}  // namespace

void ChangeLog::add(Commit commit) {
  if (weight_ > max_waiting_weight) forget_keys(commit);
  weight_ += weight_of(commit);
  commits_.push_back(std::move(commit));
  for (; weight_ > max_waiting_weight && commits_.size() > min_commits_kept; commits_.pop_front()) {
    for (const TableChange& table : commits_.front().tables) overflow_.tables[table.table].is_whole = true;
    ++overflow_.commits;
    weight_ -= weight_of(commits_.front());
  }
}

Delta ChangeLog::take_seen_by(const Snapshot& snapshot) {
  Delta delta = std::exchange(overflow_, {});
  absl::flat_hash_map<std::pair<postgres::Oid, std::string>, Kinds> kinds;
  weight_ = 0;
  for (Commit& commit : std::exchange(commits_, {})) {
    if (!snapshot.sees(commit.transaction)) {
      weight_ += weight_of(commit);
      commits_.push_back(std::move(commit));
      continue;
    }
    ++delta.commits;
    for (TableChange& table : commit.tables) {
      delta.tables[table.table].is_whole |= table.is_whole;
      for (RowChange& row : table.rows) {
        Kinds& seen = kinds[{table.table, std::move(row.key)}];
        seen.inserted |= row.kind == RowChange::Kind::inserted;
        seen.deleted |= row.kind == RowChange::Kind::deleted;
      }
    }
  }
  // Changes come in no order, so a key that was both inserted and deleted may exist in either snapshot.
  for (const auto& [row, seen] : kinds) {
    delta.tables[row.first].keys[row.second] = {.before = !seen.inserted || seen.deleted,
                                                .after = !seen.deleted || seen.inserted};
  }
  return delta;
}

}  // namespace fanlight::data
