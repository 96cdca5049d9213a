#include "data/schema/fields.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/sample_schema.h"

namespace fanlight::data {
namespace {

// The table `people`, of which the role `staff` is granted every column.
struct FieldsTest : testing::Test {
  using Texts = std::vector<std::string>;

  FieldsTest() {
    for (const char* name : {"id", "full_name", "salary"}) add_column(name);
  }

  void add_column(const char* name) {
    table.columns.push_back({.name = name, .number = static_cast<int>(table.columns.size()) + 1});
    table.grants["staff"].columns.insert(name);
  }

  static std::string names_of(const std::vector<Field>& fields) {
    Texts names(fields.size());
    std::ranges::transform(fields, names.begin(), &Field::name);
    return fmt::to_string(fmt::join(names, " "));
  }

  // The fields that are served, or else why the collection is closed.
  std::string served(const std::set<std::string>& roles = {"staff"}) {
    Collection collection{"people", &source};
    layout = lay_out_fields(collection, settings, catalog, roles);
    return layout.misfits.empty() ? names_of(collection.fields) : layout.misfits.front();
  }

  Source source{.table = sample::table_of(1, "people", {}, {"id"})};
  Table& table = source.table;
  config::CollectionConfig settings;
  Catalog catalog;
  FieldLayout layout;
};

TEST_F(FieldsTest, ANewColumnIsServedUnlessTheColumnsAreListed) {
  settings.hidden = {"salary"};
  add_column("phone");
  EXPECT_EQ(served(), "id full_name phone");
  settings.columns = {"full_name", "salary", "id", "dropped"};
  EXPECT_EQ(served(), "id full_name");
  EXPECT_EQ(layout.warnings, Texts{R"(columns names "dropped", which public.people does not have)"});
}

TEST_F(FieldsTest, AMisspeltHiddenNameClosesTheCollection) {
  settings.hidden = {"salery"};
  EXPECT_EQ(served(), R"(hidden names "salery", which is not a column of public.people)");
}

TEST_F(FieldsTest, AHiddenColumnStaysHiddenThroughARenameAndARestore) {
  settings.hidden = {"salary"};
  EXPECT_EQ(served(), "id full_name");
  catalog.hidden_columns = layout.hidden;

  table.columns.back().name = "old_salary";
  table.grants["staff"].columns.insert("old_salary");
  add_column("salary");
  EXPECT_EQ(served(), "id full_name");
  catalog.hidden_columns = layout.hidden;

  ++table.oid;
  EXPECT_EQ(served(), "id full_name");
  settings.hidden.clear();
  EXPECT_EQ(served(), "id full_name old_salary salary");
}

TEST_F(FieldsTest, AColumnIsServedIfAnyRoleIsGrantedIt) {
  table.grants["visitor"].columns = {"id", "full_name"};
  table.grants["payroll"].columns = {"id", "salary"};
  EXPECT_EQ(served({"visitor"}), "id full_name");
  EXPECT_EQ(served({"visitor", "payroll"}), "id full_name salary");
}

TEST_F(FieldsTest, TheKeyMustBeServed) {
  settings.hidden = {"id"};
  EXPECT_EQ(served(), R"(its key column "id" is hidden: show it, or set another key)");
  settings.key = {"full_name"};
  EXPECT_EQ(served(), "full_name salary");
}

TEST_F(FieldsTest, TwoColumnsCannotBecomeOneField) {
  settings.naming = config::CollectionConfig::Naming::camel;
  EXPECT_EQ(served(), "id fullName salary");
  add_column("fullName");
  EXPECT_EQ(served(),
            R"(the columns "full_name" and "fullName" would both be the field fullName: hide or rename one)");
}

TEST_F(FieldsTest, ARoleLosesTheFieldsAndRelationsThatNeedAColumnItIsNotGranted) {
  table.grants["visitor"].columns = {"id", "full_name"};
  Collections all;
  Collection& people = all["people"] = {"people", &source};
  layout = lay_out_fields(people, settings, catalog, {"staff", "visitor"});
  const Column* name = &table.columns[1];
  const Column* salary = &table.columns[2];
  people.relations = {{.name = "namesakes", .target = &people, .join = {{name, name}}},
                      {.name = "peers", .target = &people, .join = {{salary, salary}}}};
  EXPECT_FALSE(narrow_to_grants(all, catalog, "staff"));

  const Collections narrowed = narrow_to_grants(all, catalog, "visitor").value();
  const Collection& seen = narrowed.at("people");
  EXPECT_EQ(names_of(seen.fields), "id full_name");
  EXPECT_EQ(seen.key.front(), &seen.fields.front());
  ASSERT_EQ(seen.relations.size(), 1U);
  EXPECT_EQ(seen.relations.front().name, "namesakes");
  EXPECT_EQ(names_of(seen.relations.front().target->fields), "id full_name");
}

}  // namespace
}  // namespace fanlight::data
