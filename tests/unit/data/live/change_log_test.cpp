#include "data/live/change_log.h"

#include <gtest/gtest.h>

namespace fanlight::data {
namespace {

constexpr postgres::Oid logged_table = 20000;
constexpr std::uint32_t last_transaction = 0xffff'ffff;

Commit commit_of(std::uint32_t transaction, std::vector<RowChange> rows) {
  return {transaction, {{.table = logged_table, .rows = std::move(rows)}}};
}

TEST(Snapshot, SeesWhatEndedBeforeIt) {
  const Snapshot snapshot{.next_transaction = 100, .running = {90, 95}};
  for (const std::uint32_t seen : {89, 91, 99}) EXPECT_TRUE(snapshot.sees(seen)) << seen;
  for (const std::uint32_t unseen : {90, 95, 100, 101}) EXPECT_FALSE(snapshot.sees(unseen)) << unseen;
}

TEST(Snapshot, ComparesTransactionsAroundTheWrap) {
  const Snapshot after_wrap{.next_transaction = 5, .running = {3, last_transaction - 1}};
  EXPECT_TRUE(after_wrap.sees(last_transaction));
  EXPECT_TRUE(after_wrap.sees(4));
  EXPECT_FALSE(after_wrap.sees(last_transaction - 1));
  EXPECT_FALSE(after_wrap.sees(3));
  EXPECT_FALSE(Snapshot{.next_transaction = last_transaction}.sees(3));
  EXPECT_TRUE(Snapshot{.next_transaction = 0x8000'0001}.sees(0x7fff'ffff));
}

TEST(ChangeLog, KeepsACommitUntilASnapshotSeesIt) {
  ChangeLog log;
  log.add(commit_of(3, {{.key = "after the wrap"}}));
  log.add(commit_of(last_transaction - 2, {{.key = "slow"}}));
  log.add(commit_of(last_transaction - 1, {{.key = "quick"}}));

  Delta first = log.take_seen_by({.next_transaction = last_transaction, .running = {last_transaction - 2}});
  EXPECT_EQ(first.commits, 1U);
  EXPECT_EQ(first.tables[logged_table].keys.size(), 1U);
  EXPECT_TRUE(first.tables[logged_table].keys.contains("quick"));

  Delta second = log.take_seen_by({.next_transaction = 4});
  EXPECT_EQ(second.commits, 2U);
  EXPECT_FALSE(second.tables[logged_table].keys.contains("quick"));
  EXPECT_TRUE(log.is_empty());
}

TEST(ChangeLog, RulesOutAnEndOnlyWhereThatIsCertain) {
  using enum RowChange::Kind;
  ChangeLog log;
  log.add(commit_of(10, {{inserted, "new"}, {updated, "gone"}, {deleted, "both"}, {updated, "changed"}}));
  log.add(commit_of(11, {{updated, "new"}, {deleted, "gone"}, {inserted, "both"}}));
  const TableDelta delta = log.take_seen_by({.next_transaction = 12}).tables.at(logged_table);
  const auto ends = [&](const char* key) {
    return std::pair{delta.keys.at(key).before, delta.keys.at(key).after};
  };
  EXPECT_EQ(ends("new"), std::pair(false, true));
  EXPECT_EQ(ends("gone"), std::pair(true, false));
  EXPECT_EQ(ends("both"), std::pair(true, true));
  EXPECT_EQ(ends("changed"), std::pair(true, true));
  EXPECT_FALSE(delta.is_whole);
}

TEST(ChangeLog, ForgetsKeysButNoCommitWhenTooManyWait) {
  constexpr std::uint32_t count = 6000;
  ChangeLog log;
  for (std::uint32_t transaction = 10; transaction < 10 + count; ++transaction)
    log.add(commit_of(transaction, {{.key = std::to_string(transaction) + std::string(8000, 'k')}}));
  const Delta delta = log.take_seen_by({.next_transaction = 10 + count});
  EXPECT_EQ(delta.commits, count);
  EXPECT_TRUE(delta.tables.at(logged_table).is_whole);
  EXPECT_LT(delta.tables.at(logged_table).keys.size(), count);
}

}  // namespace
}  // namespace fanlight::data
