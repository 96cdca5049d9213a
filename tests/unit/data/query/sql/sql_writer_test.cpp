#include <gtest/gtest.h>

#include "data/query/sql/sql.h"
#include "support/sample_schema.h"

namespace fanlight::data {
namespace {

struct SqlWriterTest : testing::Test {
  static QueryPtr query(std::vector<std::string> path, std::string json) {
    return parse_query(
               sample_schema(),
               {.dialect = QueryRequest::Dialect::body, .path = std::move(path), .json = std::move(json)}, "")
        .value();
  }

  // The SQL from the first `start` on, without `pg_catalog.` and the quotes of names, and then each
  // parameter.
  static std::string text_of(const postgres::Statement& statement, std::string_view start = "select") {
    std::string text = statement.sql.substr(statement.sql.find(start));
    std::erase(text, '"');
    constexpr std::string_view catalog = "pg_catalog.";
    for (size_t at = 0; (at = text.find(catalog)) != std::string::npos;) text.erase(at, catalog.size());
    for (const postgres::Parameter& value : statement.parameters) text += " | " + value.value_or("NULL");
    return text;
  }

  static std::string condition(const std::string& where) {
    return text_of(count_statement(*query({"notes"}, R"({"where":)" + where + "}")), "where");
  }
};

TEST_F(SqlWriterTest, AClientsTextIsOnlyEverAParameter) {
  EXPECT_EQ(condition(R"({"title":"it's"})"), "where t0.title = $1::text | it's");
  EXPECT_EQ(condition(R"({"title":["in",["a\"b","c,d"]]})"),
            R"(where t0.title = any($1::text[]) | {"a\"b","c,d"})");
  EXPECT_EQ(condition(R"({"meta->it's->>0":"x"})"),
            R"(where (t0.meta -> $1::text #>> $2::text[]) = $3::text | it's | {"0"} | x)");
}

TEST_F(SqlWriterTest, ANumberThatItsColumnCannotHoldIsComparedInAWiderType) {
  EXPECT_EQ(condition(R"({"id":["<",5]})"), "where t0.id < $1::int4 | 5");
  EXPECT_EQ(condition(R"({"id":["<",5000000000]})"), "where t0.id < $1::int8 | 5000000000");
  EXPECT_EQ(condition(R"({"id":["<",1.5]})"), "where t0.id < $1::numeric | 1.5");
}

TEST_F(SqlWriterTest, AGroupCannotEscapeTheOtherConditions) {
  EXPECT_EQ(
      text_of(count_statement(*query({"tags"}, R"j({"name":"a","or":"(id.eq.1,not(id.gt.2,id.lt.3))"})j")),
              "where"),
      "where t0.name = $1::text and (t0.id = $2::int4 or not (t0.id > $3::int4 and t0.id < $4::int4))"
      " | a | 1 | 2 | 3");
  EXPECT_EQ(text_of(count_statement(*query({"tags"}, R"j({"or":"()"})j")), "where"), "where (false)");
}

TEST_F(SqlWriterTest, ARelationIsFollowedThroughItsJunction) {
  EXPECT_EQ(condition(R"({"tags.name":"a"})"),
            "where exists (select from public.tags t1 where exists (select from public.note_tags t2"
            " where t0.id = t2.note_id and t2.tag_id = t1.id) and t1.name = $1::text) | a");
}

TEST_F(SqlWriterTest, ANestedPathIsTiedToItsParentByEveryColumnOfTheKey) {
  EXPECT_EQ(text_of(count_statement(*query({"notes", "7", "users"}, "{}")), "from"),
            "from public.users t0 where exists (select from public.notes t1"
            " where t1.team = t0.team and t1.user_id = t0.id and t1.id = $1::int4) | 7");
}

TEST_F(SqlWriterTest, ASearchLooksInEachTextFieldButNotInAHiddenColumn) {
  EXPECT_EQ(text_of(count_statement(*query({"notes"}, R"({"searchString":"a"})")), "where"),
            "where (false or t0.team ilike $1::text or t0.title ilike $1::text) | %a%");
}

TEST_F(SqlWriterTest, APageIsOrderedWithoutTiesAndLooksAheadIfItHasNoTotal) {
  EXPECT_EQ(text_of(rows_statement(*query({"tags"}, R"({"orderBy":"name","limit":10,"page":3})"))),
            "select t0.id, t0.name from public.tags t0 where true order by t0.name, t0.id desc"
            " limit 10 offset $1::int8 | 20");
  EXPECT_EQ(text_of(rows_statement(*query({"tags"}, R"({"limit":10,"count":"none"})")), "limit"), "limit 11");
}

TEST_F(SqlWriterTest, RowsThatAreLookedUpByKeyMustStillMeetTheFilter) {
  const QueryPtr users = query({"users"}, R"({"name":"x"})");
  const KeyList keys{{"a\0001", 3}, {"b\0002", 3}};
  EXPECT_EQ(text_of(rows_by_key_statement(*users, keys, false), "where"),
            "where t0.name = $1::text and (t0.team, t0.id) in (select unnest($2::text[]), unnest($3::int4[]))"
            R"( | x | {"a","b"} | {"1","2"})");
  EXPECT_EQ(text_of(keys_statement(*users, {keys.front()}, false), "where"),
            "where t0.name = $1::text and (t0.team, t0.id) = ($2::text, $3::int4) | x | a | 1");
}

}  // namespace
}  // namespace fanlight::data
