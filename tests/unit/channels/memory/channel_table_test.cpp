#include "channels/memory/channel_table.h"

#include <gtest/gtest.h>

namespace fanlight::channels {
namespace {

struct ChannelTableTest : testing::Test {
  Result<Joined, HubError> join(const std::string& name, const Start& start = {}, bool is_anonymous = false) {
    return table.join({name}, nullptr, is_anonymous, start, now);
  }
  void leave(const std::string& name) { table.leave({name}, nullptr, false, now); }
  bool publish(const std::string& name, size_t size = 1) {
    return table
        .publish(std::make_shared<Message>(
            Message{.channel = {name}, .data = std::string(size, '1'), .accepted = now}))
        .has_value();
  }
  void advance(Duration span) { table.sweep(now += span); }

  config::Config config;
  Instant now{1h};
  ChannelTable table{config};
};

TEST_F(ChannelTableTest, AnEmptyChannelKeepsItsEpochForTheHistorysLifetime) {
  const Position seen = join("a")->position;
  advance(1h);
  leave("a");
  advance(299s);
  EXPECT_FALSE(join("a", seen)->has_gap);
  leave("a");
  advance(300s);
  EXPECT_TRUE(join("a", seen)->has_gap);
}

TEST_F(ChannelTableTest, ExpiredMessagesNeverReplayEvenBeforeASweep) {
  const Position seen = join("a")->position;
  publish("a");
  now += 200s;
  publish("a");
  now += 100s;
  const Joined resumed = *join("a", seen);
  EXPECT_TRUE(resumed.has_gap);
  ASSERT_EQ(resumed.replay.size(), 1);
  EXPECT_EQ(resumed.replay[0]->position.seq, 2);
}

TEST_F(ChannelTableTest, TheTotalCapTakesFromTheQuietestChannelFirst) {
  config.hub.max_history_total = 35 * kilobyte;
  for (const char* name : {"quiet", "quiet", "busy", "busy"}) publish(name, 10 * kilobyte);
  EXPECT_EQ(join("quiet", LastMessages{9})->replay.size(), 1);
  EXPECT_EQ(join("busy", LastMessages{9})->replay.size(), 2);
}

TEST_F(ChannelTableTest, AtTheCapOnlyAChannelWithNothingInItMakesRoom) {
  config.hub.max_channels = 2;
  ASSERT_TRUE(publish("with history"));
  ASSERT_TRUE(join("with a member"));
  EXPECT_FALSE(publish("third"));
  leave("with a member");
  EXPECT_TRUE(publish("third"));
  EXPECT_FALSE(publish("fourth"));
  advance(5min);
  EXPECT_TRUE(publish("fourth"));
}

TEST_F(ChannelTableTest, AnonymousReadersCannotUseUpTheCap) {
  config.hub.max_channels = 1;
  ASSERT_TRUE(join("a", {}, true));
  EXPECT_FALSE(join("b", {}, true));
  EXPECT_TRUE(publish("b"));
  EXPECT_TRUE(join("b", {}, true));
}

TEST_F(ChannelTableTest, AnonymousReadersCannotKeepThePlaceOfAChannelThatHasGoneQuiet) {
  config.hub.max_channels = 1;
  ASSERT_TRUE(publish("a"));
  ASSERT_TRUE(join("a", {}, true));
  EXPECT_FALSE(publish("b"));
  advance(5min);
  EXPECT_TRUE(publish("b"));
}

TEST_F(ChannelTableTest, RealmsDoNotMeet) {
  publish("a");
  EXPECT_EQ(table.join({"a", Realm{1}}, nullptr, false, {}, now)->position.seq, 0);
}

}  // namespace
}  // namespace fanlight::channels
