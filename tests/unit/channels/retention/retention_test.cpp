#include "channels/retention/retention.h"

#include <gtest/gtest.h>

namespace fanlight::channels {
namespace {

TEST(StoreKey, KeepsTheFormsThatStoredDataHas) {
  const std::vector<std::pair<ChannelId, std::string>> keys{{{"room"}, "room"},
                                                            {relay_channel(), "*relay"},
                                                            {key_journal_channel(), "*keys"},
                                                            {bus_channel(), "*1*nodes"},
                                                            {{"keys", Realm{7}}, "*7*keys"}};
  for (const auto& [channel, key] : keys) {
    EXPECT_EQ(store_key(channel), key);
    EXPECT_EQ(channel_of_key(key), channel);
  }
}

TEST(ChannelPolicy, NoRuleMovesAChannelOfTheSystemRealm) {
  const config::Config all{.channels = {{.match = *RulePattern::parse("*"), .limit = 5}}};
  EXPECT_EQ(policy_of(all, {"keys"}).limits.count, 5);
  EXPECT_EQ(policy_of(all, key_journal_channel()).limits.age, key_lifetime);
  EXPECT_FALSE(policy_of(all, bus_channel()).is_retained);
  EXPECT_FALSE(policy_of({}, {"relay"}).is_retained);
  EXPECT_TRUE(policy_of({}, relay_channel()).is_retained);
}

}  // namespace
}  // namespace fanlight::channels
