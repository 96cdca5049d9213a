#include "identity/access/access.h"

#include <algorithm>
#include <array>

#include <gtest/gtest.h>

#include "config/channel_rules.h"

namespace fanlight::identity {
namespace {

config::ChannelRule open_to_signed_in(std::string_view match) {
  return {.match = *RulePattern::parse(match),
          .subscribe = config::Audience{config::Audience::Kind::signed_in}};
}

TEST(Access, APlaceholderIsOneWholeSegmentComparedLiterally) {
  const config::Config config{
      .channels = {open_to_signed_in("user:{uid}:*"), open_to_signed_in("App.{uid}.feed")}};
  const auto may_read = [&](std::string uid, std::string_view channel) {
    return rule_on(config, {.uid = std::move(uid)}, Action::subscribe, channel).is_granted;
  };
  EXPECT_TRUE(may_read("a.b@example.com", "user:a.b@example.com:inbox"));
  EXPECT_FALSE(may_read("a", "user:ab:inbox"));
  EXPECT_FALSE(may_read("a:b", "user:a:b:inbox"));
  EXPECT_FALSE(may_read("*", "user:a:inbox"));
  EXPECT_TRUE(may_read("7", "App.7.feed"));
  EXPECT_FALSE(may_read("7.x", "App.7.x.feed"));
}

config::ChannelRule open_to(std::string_view match, const config::Audience& audience) {
  return {
      .match = *RulePattern::parse(match), .subscribe = audience, .publish = audience, .presence = audience};
}

bool may_do_anything(const config::Config& config, const Principal& principal, std::string_view channel) {
  return std::ranges::any_of(
      std::array{Action::subscribe, Action::publish, Action::track_presence},
      [&](Action action) { return rule_on(config, principal, action, channel).is_granted; });
}

TEST(Access, APlaceholderKeepsOtherUsersChannelsFromAWiderRule) {
  const config::Config config{.channels = {{.match = *RulePattern::parse("inbox:{uid}"), .history = 5},
                                           open_to("*", {config::Audience::Kind::anyone}),
                                           open_to("inbox:*", {config::Audience::Kind::role, "admin"})}};
  EXPECT_FALSE(may_do_anything(config, {.uid = "bob"}, "inbox:alice"));
  EXPECT_FALSE(may_do_anything(config, {}, "inbox:alice"));
  EXPECT_TRUE(may_do_anything(config, {.uid = "bob"}, "inbox:bob"));
  EXPECT_TRUE(may_do_anything(config, {.uid = "bob"}, "lobby"));
  EXPECT_TRUE(may_do_anything(config, {.uid = "eve", .roles = {"admin"}}, "inbox:alice"));
}

TEST(Access, ALaterRuleMustSpellOutTheNameUpToTheLastPlaceholder) {
  const Principal colleague{.uid = "bob", .claims = R"({"org":"o1"})"};
  const auto opens = [&](std::string_view claiming, std::string_view later, std::string_view channel) {
    const config::Config config{.channels = {open_to_signed_in(claiming), open_to_signed_in(later)}};
    return may_do_anything(config, colleague, channel);
  };
  EXPECT_FALSE(opens("org/{claim.org}/inbox/{uid}", "org/{claim.org}/*", "org/o1/inbox/alice"));
  EXPECT_TRUE(opens("org/{claim.org}/inbox/{uid}", "org/{claim.org}/inbox/*", "org/o1/inbox/alice"));
  EXPECT_FALSE(opens("inbox:{uid}", "inbox*", "inbox:alice"));
  EXPECT_TRUE(opens("inbox:{uid}", "inbox:support", "inbox:support"));
  EXPECT_FALSE(opens("{claim.org}/*", "*", "o2/news"));
  EXPECT_FALSE(opens("inbox:{uid}", "*", "inbox:did:plc:alice"));
  EXPECT_FALSE(opens("user.{uid}.feed", "*", "user.alice@example.com.feed"));
  EXPECT_TRUE(opens("user.{uid}.feed", "*", "user.alice.news"));
}

TEST(Access, HistoryAndRetentionStillComeFromAWiderRule) {
  const std::vector<config::ChannelRule> rules{open_to_signed_in("inbox:{uid}"),
                                               {.match = *RulePattern::parse("*"), .history = 7, .limit = 9}};
  EXPECT_TRUE(is_retained(rules, "inbox:alice"));
  EXPECT_EQ(*ruled(rules, &config::ChannelRule::history, "inbox:alice"), 7);
}

TEST(Access, TrackingPresenceNeedsPublishOrAPresenceGrant) {
  const config::Config config{
      .channels = {{.match = *RulePattern::parse("*"),
                    .subscribe = config::Audience{config::Audience::Kind::anyone},
                    .publish = config::Audience{config::Audience::Kind::role, "editor"},
                    .presence = config::Audience{config::Audience::Kind::role, "member"}}}};
  const auto may_track = [&](const Principal& principal) {
    return rule_on(config, principal, Action::track_presence, "doc").is_granted;
  };
  EXPECT_TRUE(may_track({.uid = "u1", .roles = {"editor"}}));
  EXPECT_TRUE(may_track({.uid = "u1", .roles = {"member"}}));
  EXPECT_FALSE(may_track({.uid = "u1"}));
  EXPECT_TRUE(may_track({.uid = "u1", .grants = Principal::Grants{.publish = {"doc"}}}));
  EXPECT_FALSE(
      may_track({.uid = "u1", .roles = {"member"}, .grants = Principal::Grants{.subscribe = {"doc"}}}));
}

}  // namespace
}  // namespace fanlight::identity
