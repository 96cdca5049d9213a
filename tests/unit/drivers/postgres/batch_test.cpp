#include <gtest/gtest.h>

#include "drivers/postgres/statement.h"

namespace fanlight::postgres {
namespace {

BatchResult result_of_successes(size_t count, bool then_fails) {
  BatchResult result;
  while (result.rows.size() < count) result.rows.emplace_back(nullptr);
  if (then_fails) result.error = DatabaseError{.kind = DatabaseError::Kind::statement};
  return result;
}

TEST(Batch, HandlesFindTheRowsOfTheirStatements) {
  Batch inner{{"lock"}};
  const StatementHandle within = inner.add({"read"});
  Batch batch{{"begin"}};
  const StatementHandle single = batch.add({"check"});
  const StatementRange appended = batch.append(std::move(inner));
  batch.add({"commit"});

  const BatchResult result = result_of_successes(batch.size(), false);
  EXPECT_EQ(batch[single].sql, "check");
  EXPECT_EQ(&result[single], &result.rows[1]);
  EXPECT_EQ(result[appended].size(), 2U);
  EXPECT_EQ(&result[appended][within], &result.rows[3]);
}

TEST(Batch, AFailureBelongsToTheFirstStatementWithoutRows) {
  Batch batch;
  const StatementHandle first = batch.add({"begin"});
  const StatementRange writes = batch.add_each(std::vector<std::string>{"a", "b"},
                                               [](const std::string& sql) { return Statement{sql}; });
  const StatementHandle last = batch.add({"commit"});

  EXPECT_TRUE(result_of_successes(0, true).failed_at(first));
  EXPECT_FALSE(result_of_successes(0, true).has_succeeded(first));
  EXPECT_EQ(result_of_successes(0, true).failed_in(writes), std::nullopt);
  EXPECT_TRUE(result_of_successes(1, true).has_succeeded(first));
  EXPECT_EQ(result_of_successes(1, true).failed_in(writes), 0U);
  EXPECT_EQ(result_of_successes(2, true).failed_in(writes), 1U);
  EXPECT_EQ(result_of_successes(3, true).failed_in(writes), std::nullopt);
  EXPECT_TRUE(result_of_successes(3, true).failed_at(last));
  // The implicit commit can fail after the last statement.
  EXPECT_FALSE(result_of_successes(4, true).failed_at(last));
}

TEST(Batch, ADefaultHandleNamesNoStatement) {
  EXPECT_FALSE(result_of_successes(0, true).failed_at({}));
  EXPECT_FALSE(result_of_successes(1, false).has_succeeded({}));
}

TEST(BatchDeathTest, ReadingAStatementThatFailedAborts) {
  const StatementHandle handle = Batch{}.add({"select"});
  EXPECT_DEATH((void)result_of_successes(0, true)[handle], "CHECK.*failed at .*statement.h:");
}

}  // namespace
}  // namespace fanlight::postgres
