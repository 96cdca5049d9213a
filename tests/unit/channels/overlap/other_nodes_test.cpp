#include "channels/overlap/other_nodes.h"

#include <gtest/gtest.h>

namespace fanlight::channels {
namespace {

struct OtherNodesTest : testing::Test {
  enum class Kind : char { without_database, with_database, in_cluster };

  static config::Config node(Kind kind, std::initializer_list<std::string_view> retained) {
    config::Config config;
    if (kind != Kind::without_database) config.database.url = "postgres:///app";
    if (kind == Kind::in_cluster) config.cluster.backend = config::ClusterConfig::Backend::postgres;
    for (const std::string_view match : retained)
      config.channels.push_back({.match = *RulePattern::parse(match), .limit = 1});
    return config;
  }

  static std::string fate(const config::Config& own, const config::Config& other, const ChannelId& channel,
                          bool is_from_sql = false) {
    OtherNodes others{own};
    others.set({{.card = NodeCard::parse(NodeCard::of(other).to_text()),
                 .shares_database = !own.database.url.empty() && own.database.url == other.database.url}});
    if (!(is_from_sql ? others.admit_from_sql(channel.name) : others.admit(channel))) return "refused";
    return others.take_unshared().may_hold(channel.name) ? "gap" : "shared";
  }

  const config::Config plain = node(Kind::with_database, {});
  const config::Config retaining = node(Kind::with_database, {"doc:*", "orders", "inbox:{uid}"});
  const config::Config clustered = node(Kind::in_cluster, {"doc:*", "orders", "inbox:{uid}"});
};

TEST_F(OtherNodesTest, WhatTheOtherHasInMemoryGetsAGapThere) {
  EXPECT_EQ(fate(plain, plain, {"news"}), "gap");
  EXPECT_EQ(fate(retaining, retaining, {"news"}), "gap");
  EXPECT_EQ(fate(retaining, plain, {"doc:1"}), "gap");
  EXPECT_EQ(fate(clustered, retaining, {"news"}), "gap");
  for (const char* name : {"doc", "order", "orders2"}) EXPECT_EQ(fate(plain, retaining, {name}), "gap");
  EXPECT_EQ(fate(plain, retaining, {"orders", Realm{7}}), "gap");
}

TEST_F(OtherNodesTest, WhatTheOtherHasInAnotherStoreIsRefused) {
  for (const char* name : {"doc:", "doc:1", "orders", "inbox:u1"})
    EXPECT_EQ(fate(plain, retaining, {name}), "refused");
  EXPECT_EQ(fate(plain, node(Kind::with_database, {"*"}), {"news"}), "refused");
  EXPECT_EQ(fate(retaining, clustered, {"news"}), "refused");
  EXPECT_EQ(fate(retaining, node(Kind::in_cluster, {}), {"doc:1"}), "refused");
  EXPECT_EQ(fate(node(Kind::without_database, {"doc:*"}), retaining, {"doc:1"}), "refused");
}

TEST_F(OtherNodesTest, WhatBothRetainInTheDatabaseIsShared) {
  EXPECT_EQ(fate(retaining, retaining, {"doc:1"}), "shared");
  EXPECT_EQ(fate(retaining, clustered, {"doc:1"}), "shared");
  EXPECT_NE(fate(node(Kind::with_database, {"doc:*"}), retaining, {"doc:1"}), "refused");
}

TEST_F(OtherNodesTest, TheSameRulesShareNothingInAnotherDatabase) {
  config::Config elsewhere = retaining;
  elsewhere.database.url = "postgres:///other";
  EXPECT_EQ(fate(retaining, elsewhere, {"doc:1"}), "refused");
  EXPECT_EQ(fate(retaining, elsewhere, {"news"}), "gap");
  EXPECT_EQ(fate(retaining, elsewhere, {"news"}, true), "gap");
}

TEST_F(OtherNodesTest, ARuleThatBothHaveCountsOnlyForWhatItMatches) {
  const config::Config before = node(Kind::with_database, {"{uid}:a"});
  const config::Config after = node(Kind::with_database, {"{uid}:a", "doc:*"});
  EXPECT_EQ(fate(before, after, {"news"}), "gap");
  EXPECT_EQ(fate(after, before, {"news"}), "gap");
  EXPECT_EQ(fate(before, after, {"doc:1"}), "refused");
  EXPECT_EQ(fate(before, node(Kind::with_database, {"{uid}:a", "{uid}:b"}), {"u1:b"}), "refused");

  config::Config excepting = before;
  excepting.channels.insert(excepting.channels.begin(), {.match = *RulePattern::parse("u1:a"), .limit = 0});
  EXPECT_EQ(fate(excepting, before, {"u1:a"}), "refused");
}

TEST_F(OtherNodesTest, WhatSqlPublishesIsSharedWhereItIsRelayed) {
  EXPECT_EQ(fate(plain, plain, {"news"}, true), "shared");
  EXPECT_EQ(fate(plain, retaining, {"orders"}, true), "refused");
  EXPECT_EQ(fate(retaining, plain, {"orders"}, true), "gap");
  EXPECT_EQ(fate(clustered, plain, {"news"}, true), "gap");
}

TEST_F(OtherNodesTest, TheServersOwnChannelsAreLeftAlone) {
  EXPECT_EQ(fate(plain, clustered, {"keys", Realm::system}), "shared");
  EXPECT_EQ(fate(clustered, plain, {"bus", Realm::system}), "shared");
}

}  // namespace
}  // namespace fanlight::channels
