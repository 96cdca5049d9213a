#include "data/analysis/policy_text.h"

#include <gtest/gtest.h>

namespace fanlight::data {
namespace {

Table policed_table() {
  using enum ColumnType::Kind;
  return {.name = {"public", "notes"},
          .columns = {{.name = "owner", .type = {text}, .has_plain_equality = true},
                      {.name = "team", .type = {integer}, .has_plain_equality = true},
                      {.name = "done", .type = {boolean}, .has_plain_equality = true},
                      {.name = "user", .type = {text}, .has_plain_equality = true},
                      {.name = "price", .type = {numeric}}}};
}

std::string routes_text(std::string_view expression) {
  const auto routes = policy_routes(policed_table(), expression);
  if (!routes) return "none";
  std::string text;
  for (const PolicyRoute& route : *routes) text += route.column + ": " + route.values_sql + ";";
  return text;
}

TEST(PolicyRoutes, FindTheValuesThatAVisibleRowMustHave) {
  EXPECT_EQ(routes_text("(owner = auth.uid())"), "owner: select auth.uid();");
  EXPECT_EQ(routes_text(R"((CURRENT_USER = "user"))"), "user: select CURRENT_USER;");
  EXPECT_EQ(routes_text("((team)::text = f())"), "team: select f();");
  EXPECT_EQ(routes_text("(team = ANY (f()))"), "team: select pg_catalog.unnest(f());");
  EXPECT_EQ(routes_text("(team IN ( SELECT m.team FROM public.members m))"),
            "team: ( SELECT m.team FROM public.members m);");
  EXPECT_EQ(routes_text("(done = false)"), "done: select 'f';");
  EXPECT_EQ(routes_text("(owner = 'a OR team'::text)"), "owner: select 'a OR team'::text;");
}

TEST(PolicyRoutes, NeedEveryChoiceButOnlyTheNarrowestDemand) {
  EXPECT_EQ(routes_text("(done OR (owner = f()))"), "done: select 't';owner: select f();");
  EXPECT_EQ(routes_text("((team = 1) AND (price > 1.5) AND (owner = f()))"), "owner: select f();");
  EXPECT_EQ(routes_text("((owner = f()) OR (team > 1))"), "none");
}

TEST(PolicyRoutes, AreNotFoundInWhatOnlyResemblesThem) {
  for (const char* expression : {"",
                                 "true",
                                 "(NOT (owner = f()))",
                                 "(owner <> f())",
                                 "(team >= 1)",
                                 "((owner = f()) IS NOT TRUE)",
                                 "((owner = f()) = false)",
                                 "(team = ALL (f()))",
                                 "(price = 1.5)",
                                 "((team)::numeric = 1.0)",
                                 "((done)::text = f())",
                                 "(done = f())",
                                 "(lower(owner) = f())",
                                 "(owner = COALESCE(f(), owner))",
                                 "(owner = f(notes.*))",
                                 "(owner OPERATOR(public.=) f())",
                                 "(f() = ANY (ARRAY[owner, 'x'::text]))",
                                 "(team IN ( SELECT m.team FROM public.members m WHERE notes.done))",
                                 "(USER = f())",
                                 "CASE WHEN done THEN (owner = f()) ELSE true END",
                                 "( SELECT (notes.owner = f()))"}) {
    EXPECT_EQ(routes_text(expression), "none") << expression;
  }
}

TEST(PolicyColumns, AreTheRowsOwnInsideAndOutsideSubqueries) {
  using Names = std::set<std::string>;
  const Table table = policed_table();
  EXPECT_EQ(columns_read_by(table, R"((done OR ("user" = 'team'::text)))"), (Names{"done", "user"}));
  EXPECT_EQ(columns_read_by(table,
                            "(EXISTS ( SELECT m.price AS done FROM public.members m"
                            " WHERE (m.owner = f(notes.team))))"),
            Names{"team"});
  EXPECT_EQ(columns_read_by(table, "true"), Names{});
}

TEST(PolicyColumns, AreUnknownWithTheWholeRowOrASystemColumn) {
  for (const char* expression : {"", "f(notes.*)", "(age(xmin) > 5)", "( SELECT f(notes.ctid) AS f)"})
    EXPECT_EQ(columns_read_by(policed_table(), expression), std::nullopt) << expression;
}

}  // namespace
}  // namespace fanlight::data
