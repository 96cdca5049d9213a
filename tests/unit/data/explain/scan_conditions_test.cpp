#include "data/explain/scan_conditions.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/json/json_writer.h"

namespace fanlight::data {
namespace {

// The columns that equal one value, a bar, and those that equal one of several.
std::string indexable_in(std::string_view filter) {
  using enum ColumnType::Kind;
  Catalog catalog;
  catalog.functions[20'000] = {.name = {"public", "fickle"}, .is_volatile = true};
  const Table table{.columns = {{"a", {integer}}, {"b", {text}}, {"c", {uuid}}, {"flag", {boolean}}}};
  const std::string scan = json_object("Alias", "t", "Filter", filter);
  const ScanConditions found = scan_conditions(catalog, table, Json::trusted(scan));
  return fmt::format("{}|{}", fmt::join(found.equal, " "), fmt::join(found.listed, " "));
}

TEST(ScanConditions, AreTheEqualitiesThatEveryKeptRowMeets) {
  EXPECT_EQ(indexable_in("((t.a = $0) AND (f() = (t.b)::text) AND (t.c = other.c))"), "a b c|");
  EXPECT_EQ(indexable_in("((t.a = ANY ('{1,2}'::integer[])) AND ((t.b = 'x') OR (t.b = 'y')))"), "|a b");
  EXPECT_EQ(indexable_in("((t.a = 1) OR (t.b = 'x'))"), "|");
}

TEST(ScanConditions, LeaveOutWhatNoIndexServes) {
  for (const char* filter : {"((t.c)::text = 'x')", "(t.a = length(t.b))", "(t.a = fickle())",
                             "(t.a = (SubPlan 1))", "(NOT (t.a = 1))", "(t.flag = true)", "(t.a = "})
    EXPECT_EQ(indexable_in(filter), "|") << filter;
}

TEST(ScanConditions, AreFoundBesideTheSubplansOfEveryVersion) {
  for (const char* filter :
       {"((hashed SubPlan 2) AND (t.a = $1))", "(EXISTS(SubPlan 1) AND (t.a = (InitPlan 2).col1))",
        "((ANY (t.b = (hashed SubPlan 3).col1)) AND (t.a = 1) AND (t.c = ANY (ARRAY(SubPlan 4))))"})
    EXPECT_EQ(indexable_in(filter), "a|") << filter;
}

}  // namespace
}  // namespace fanlight::data
