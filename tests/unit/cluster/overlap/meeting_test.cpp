#include "cluster/overlap/meeting.h"

#include <gmock/gmock.h>

namespace fanlight::cluster {
namespace {

// It plays the place and the observer. Looks are answered by show().
struct MeetingTest : testing::Test, MeetingPlace, Meeting::Observer {
  void enter(Listener& entering) override { listener = &entering; }
  void look() override { ++looks; }
  void tell(std::string note) override { told.push_back(std::move(note)); }

  void on_others_changed() override {}
  void on_missed(const channels::ChannelSketch& channels) override {
    gaps += channels.may_hold("news") ? 1 : 0;
  }
  void on_departure() override { ++departures; }

  void pass(Duration span) { meeting.tick(now += span); }

  void show(std::initializer_list<const char*> names) const {
    Nodes nodes;
    for (const char* name : names) nodes[name] = {};
    listener->on_looked(nodes);
  }

  void start_beside(std::initializer_list<const char*> names) {
    pass(0s);
    listener->on_entered("me");
    show(names);
  }

  Listener* listener = nullptr;
  std::vector<std::string> told;
  int looks = 0;
  int gaps = 0;
  int departures = 0;
  Instant now{1h};
  Meeting meeting{*this, {}, *this};
};

TEST_F(MeetingTest, ANodeThatIsAloneLooksOnce) {
  start_beside({});
  EXPECT_TRUE(meeting.is_settled());
  pass(1h);
  EXPECT_EQ(looks, 1);
  EXPECT_THAT(told, testing::ElementsAre("hello"));
}

TEST_F(MeetingTest, ANewNodeWaitsUntilAllHaveSeenIt) {
  start_beside({"a", "b"});
  listener->on_note("a", "seen me");
  listener->on_note("b", "seen a");
  EXPECT_FALSE(meeting.is_settled());
  listener->on_note("b", "seen me");
  EXPECT_TRUE(meeting.is_settled());
  listener->on_note("b", "seen me");
  EXPECT_EQ(gaps, 0);
}

TEST_F(MeetingTest, AStalledNodeIsWaitedForBrieflyAndItsLateAnswerIsAGap) {
  start_beside({"a"});
  pass(2s);
  EXPECT_TRUE(meeting.is_settled());
  listener->on_note("a", "seen me");
  EXPECT_EQ(gaps, 1);
}

TEST_F(MeetingTest, ANodeThatWentBeforeItWasSeenIsAGap) {
  start_beside({});
  listener->on_note("a", "hello");
  show({});
  EXPECT_EQ(gaps, 1);
  EXPECT_EQ(departures, 1);
}

TEST_F(MeetingTest, AHelloDuringALookIsJudgedByTheNextLook) {
  start_beside({});
  listener->on_note("a", "hello");
  listener->on_note("b", "hello");
  show({"a"});
  show({"a", "b"});
  EXPECT_EQ(gaps, 0);
  EXPECT_THAT(told, testing::ElementsAre("hello", "seen a", "seen b"));
}

TEST_F(MeetingTest, NewsOfChannelsCountsOnlyFromANode) {
  start_beside({});
  listener->on_note("stranger", "published all");
  listener->on_note("a", "published all");
  show({"a"});
  EXPECT_EQ(gaps, 0);
  show({"a"});
  EXPECT_EQ(gaps, 1);
  listener->on_note("a", "published all");
  EXPECT_EQ(gaps, 2);
}

TEST_F(MeetingTest, AfterAnOutageNewsCountsFromANodeThatWentBeforeTheFirstLook) {
  start_beside({});
  listener->on_lost();
  pass(1s);
  listener->on_entered("me");
  listener->on_note("a", "published all");
  show({});
  EXPECT_EQ(gaps, 1);
}

TEST_F(MeetingTest, ANodeThatShowsInTwoPlacesCausesEachGapOnce) {
  struct SecondPlace : MeetingPlace {
    void enter(Listener& entering) override { (listener = &entering)->on_entered("me"); }
    void look() override { listener->on_looked(nodes); }
    void tell(std::string /*note*/) override {}
    Listener* listener = nullptr;
    Nodes nodes{{"b", {}}};
  } place;
  Meeting second{place, {}, *this};
  second.defer_to(meeting);
  start_beside({"a"});
  second.tick(now);
  place.listener->on_note("b", "published all");
  EXPECT_EQ(gaps, 0);

  listener->on_lost();
  place.listener->on_note("b", "published all");
  EXPECT_EQ(gaps, 1);

  pass(1s);
  place.nodes.clear();
  start_beside({});
  second.tick(now);
  EXPECT_EQ(gaps, 2);
  EXPECT_EQ(departures, 1);
}

TEST_F(MeetingTest, AnOutageIsAGapOnlyIfAnotherNodeIsThere) {
  start_beside({});
  listener->on_lost();
  pass(1s);
  start_beside({});
  EXPECT_EQ(gaps, 0);
  listener->on_lost();
  pass(1s);
  start_beside({"a"});
  EXPECT_EQ(gaps, 1);
  EXPECT_THAT(told, testing::Contains("published " + channels::ChannelSketch::of_all().to_text()));
}

TEST_F(MeetingTest, APlaceThatDoesNotAnswerHoldsTheStartUpBriefly) {
  pass(0s);
  pass(4s);
  EXPECT_FALSE(meeting.is_settled());
  pass(1s);
  EXPECT_TRUE(meeting.is_settled());
}

}  // namespace
}  // namespace fanlight::cluster
