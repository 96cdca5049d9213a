#include "data/live/subscriptions/window.h"

#include <gtest/gtest.h>

namespace fanlight::data {
namespace {

// Each letter is a row's key.
std::vector<RowPtr> lettered_rows(std::string_view keys) {
  std::vector<RowPtr> rows;
  for (const char key : keys) rows.push_back(std::make_shared<const Row>(Row{.key = {key}}));
  return rows;
}

// A window is written as its keys, and a `+` if the result has more rows.
std::string merged(std::string_view kept, std::string_view entering, std::string_view order,
                   size_t capacity) {
  const Window before{lettered_rows(kept.substr(0, kept.find('+'))), !kept.ends_with('+')};
  std::vector<std::string> keys;
  for (const char key : order) keys.push_back({key});
  const auto window = merge_rows(before, lettered_rows(entering), keys, capacity);
  if (!window) return "refused";
  std::string text;
  for (const RowPtr& row : window->rows) text += row->key;
  return window->is_complete ? text : text + '+';
}

TEST(MergeRows, PutsEnteringRowsWhereTheDatabaseSortedThem) {
  EXPECT_EQ(merged("bd", "eca", "abcde", 9), "abcde");
  EXPECT_EQ(merged("", "ba", "ab", 9), "ab");
  EXPECT_EQ(merged("", "", "", 9), "");
}

TEST(MergeRows, TakesNoRowThatAnUnknownOneMayPrecede) {
  EXPECT_EQ(merged("bd+", "ace", "abcde", 9), "abcd+");
  EXPECT_EQ(merged("+", "a", "a", 9), "+");
}

TEST(MergeRows, IsCompleteOnlyWhileEverythingFits) {
  EXPECT_EQ(merged("bc", "a", "abc", 3), "abc");
  EXPECT_EQ(merged("bc", "a", "abc", 2), "ab+");
  EXPECT_EQ(merged("ab", "c", "abc", 2), "ab+");
}

TEST(MergeRows, RefusesAnOrderThatDisagreesWithTheWindow) {
  EXPECT_EQ(merged("ab", "c", "ab", 9), "refused");
  EXPECT_EQ(merged("ab", "c", "bac", 9), "refused");
  EXPECT_EQ(merged("ab", "c", "abx", 9), "refused");
}

}  // namespace
}  // namespace fanlight::data
