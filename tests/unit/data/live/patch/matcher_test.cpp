#include "data/live/patch/matcher.h"

#include <gtest/gtest.h>

#include "support/rows.h"
#include "support/sample_schema.h"

namespace fanlight::data {
namespace {

// Live queries on `notes`, each known by a name. It answers the matcher's look-ups from `teams`.
struct MatcherTest : testing::Test {
  // By name, the keys that may concern the query: `-` before one that it may have held, and `+` after one
  // that it may hold now. No keys mean that it is read again.
  using Affected = std::map<std::string, std::string>;

  void watch(const std::string& name, const std::string& json, std::optional<Clause> policy = {}) {
    const LiveQueryPtr& live = queries[name] = std::make_shared<LiveQuery>();
    const QueryRequest request{.path = {"notes"}, .json = json};
    live->shape = std::make_shared<Shape>(std::make_shared<QueryRequest>(request), "", sample_schema(),
                                          config::LiveConfig{});
    live->policy_clause = std::move(policy);
    live->window = std::make_shared<Window>();
    index.add(*live);
  }

  void watch_teams() {
    for (const std::string team : {"a", "b", "c"}) watch(team, R"({"filter":{"team":")" + team + R"("}})");
  }

  // An empty team is a row that does not exist.
  void change(const std::string& id, const std::string& team_before, const std::string& team_after) {
    delta.keys[id] = {!team_before.empty(), !team_after.empty()};
    if (!team_before.empty()) teams["before"][id] = team_before;
    if (!team_after.empty()) teams["after"][id] = team_after;
  }

  [[nodiscard]] postgres::Rows look_up(const std::string& snapshot) {
    TextRows rows;
    for (const auto& [id, team] : teams[snapshot]) {
      rows.push_back({id});
      for (const std::string& column : index.columns()) rows.back().push_back(column == "team" ? team : id);
    }
    return make_rows(rows);
  }

  Affected match(std::string_view failing_snapshot = "") {
    Matcher matcher{1, delta};
    std::vector<Probe> looks;
    matcher.add_looks(looks, index, {1, "before"}, {2, "after"});
    for (Probe& look : looks) {
      if (look.snapshot != failing_snapshot) look.take(look_up(look.snapshot));
    }
    Affected affected;
    for (const AffectedQuery& each : matcher.affected_queries(index)) {
      std::string& keys = affected[std::ranges::find(queries, each.query, &Named::value_type::second)->first];
      for (const Candidate& candidate : each.candidates)
        keys.append(candidate.before ? "-" : "").append(candidate.key).append(candidate.after ? "+" : "");
    }
    return affected;
  }

  using Named = std::map<std::string, LiveQueryPtr>;
  Named queries;
  RouteIndex index;
  TableDelta delta;
  std::map<std::string, std::map<std::string, std::string>> teams;  // by snapshot and id
};

TEST_F(MatcherTest, ANewRowConcernsOnlyTheQueriesThatItCanMeet) {
  watch_teams();
  watch("everything", "{}");
  change("1", "", "a");
  EXPECT_EQ(match(), (Affected{{"a", "1+"}, {"everything", "1+"}}));
}

TEST_F(MatcherTest, ARowThatMovesConcernsWhereItWasAndWhereItIs) {
  watch_teams();
  change("1", "a", "b");
  EXPECT_EQ(match(), (Affected{{"a", "-1"}, {"b", "1+"}}));
}

TEST_F(MatcherTest, APolicyKeepsOneTenantsWritesFromTheOthers) {
  watch("ann", "{}", Clause{{"team", "a"}, {"team", "b"}});
  watch("bo", "{}", Clause{{"team", "c"}});
  change("1", "b", "");
  EXPECT_EQ(match(), (Affected{{"ann", "-1"}}));
}

TEST_F(MatcherTest, AFailedLookUpWidensTheMatchToAllThatTheKeyAllows) {
  watch_teams();
  watch("row 2", R"({"filter":{"id":2}})");
  change("1", "a", "b");
  EXPECT_EQ(match("before"), (Affected{{"a", "-1"}, {"b", "-1+"}, {"c", "-1"}}));
}

TEST_F(MatcherTest, AnEditThatCannotMoveARowConcernsOnlyThoseWhoHoldIt) {
  watch("a", R"({"filter":{"team":"a"}})");
  change("1", "a", "a");
  EXPECT_EQ(match(), Affected{});
  queries["a"]->progress.start_read();
  EXPECT_EQ(match(), (Affected{{"a", "-1+"}}));
  queries["a"]->progress.end_read();
  queries["a"]->window = std::make_shared<Window>(Window{{std::make_shared<Row>(Row{.key = "1"})}});
  EXPECT_EQ(match(), (Affected{{"a", "-1+"}}));
}

TEST_F(MatcherTest, AQueryWithManyChangesIsReadAgainAndSoAreAllAfterATruncate) {
  watch_teams();
  for (int id = 100; id < 165; ++id) change(std::to_string(id), "", "a");
  change("1", "", "b");
  EXPECT_EQ(match(), (Affected{{"a", ""}, {"b", "1+"}}));
  delta = {.is_whole = true};
  EXPECT_EQ(match(), (Affected{{"a", ""}, {"b", ""}, {"c", ""}}));
}

}  // namespace
}  // namespace fanlight::data
