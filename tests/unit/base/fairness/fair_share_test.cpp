#include "base/fairness/fair_share.h"

#include <gtest/gtest.h>

#include <random>

#include "base/fairness/fair_queue.h"
#include "base/fairness/owner_memo.h"

namespace fanlight {
namespace {

struct FairShareTest : testing::Test {
  struct Thing {
    FairShare<Thing>::Claim claim{this};
  };

  // As much as the owner can get, one unit at a time, and at most `wanted`.
  size_t take(Owner owner, size_t wanted) {
    size_t taken = 0;
    for (; taken < wanted && share.make_room(owner, 1, [](Thing&) {}); ++taken)
      share.grant(things.emplace_back().claim, owner, 1);
    return taken;
  }

  static Owner user(size_t number) { return user_owner(std::to_string(number)); }

  FairShare<Thing> share{8000};
  std::deque<Thing> things;
};

TEST_F(FairShareTest, OneOwnerMayUseAllOfItUntilOthersNeedSome) {
  EXPECT_EQ(take(user(1), 9000), 8000);
  EXPECT_EQ(take(user(2), 100), 100);
  EXPECT_EQ(share.held_by(user(1)), 7900);
  EXPECT_TRUE(things.front().claim.is_held());
  EXPECT_EQ(take(user(1), 1), 0);
}

TEST_F(FairShareTest, TenGreedyOwnersLeaveALightOneAlone) {
  take(user(0), 50);
  for (size_t greedy = 1; greedy <= 10; ++greedy) take(user(greedy), 9000);
  EXPECT_EQ(share.held_by(user(0)), 50);
  EXPECT_EQ(take(user(0), 50), 50);
  EXPECT_EQ(share.total(), 8000);
}

TEST_F(FairShareTest, TheBackendHasAShareOfItsOwn) {
  for (size_t each = 0; each < 8000; ++each) take(user(each), 1);
  EXPECT_EQ(take(user(9000), 1), 0);
  EXPECT_EQ(take(Owner::backend, 9000), 1000);
  EXPECT_EQ(share.held_by(user(7999)), 1);
}

TEST_F(FairShareTest, TheBackendCanTakeHalfFromGreedyOwners) {
  for (size_t greedy = 1; greedy <= 10; ++greedy) take(user(greedy), 9000);
  EXPECT_GE(take(Owner::backend, 9000), 4000);
}

TEST_F(FairShareTest, TheBackendYieldsOnlyWhatItHoldsAboveHalf) {
  EXPECT_EQ(take(Owner::backend, 9000), 8000);
  for (size_t greedy = 1; greedy <= 10; ++greedy) take(user(greedy), 9000);
  EXPECT_GE(share.held_by(Owner::backend), 4000);
  EXPECT_GT(share.held_by(user(10)), 0);
}

TEST_F(FairShareTest, WhatCannotBeEvictedKeepsRoomForLightOwners) {
  for (size_t greedy = 1; greedy <= 10; ++greedy) {
    while (share.admits(user(greedy), 1)) share.grant(things.emplace_back().claim, user(greedy), 1);
  }
  EXPECT_EQ(share.held_by(user(1)), 4000);
  EXPECT_TRUE(share.admits(user(0), 2000));
  EXPECT_FALSE(share.admits(user(0), 4000));
}

TEST_F(FairShareTest, FindsTheLargestOwnerAfterAnyChanges) {
  std::minstd_rand random{7};
  things.resize(60);
  for (int step = 0; step < 5000; ++step) {
    auto& claim = things[random() % things.size()].claim;
    random() % 4 == 0 ? claim.release() : share.grant(claim, user(random() % 7), 1 + random() % 200);
    size_t most = 0;
    size_t total = 0;
    for (size_t each = 0; each < 7; ++each) most = std::max(most, share.held_by(user(each)));
    for (const Thing& thing : things) total += thing.claim.amount();
    ASSERT_EQ(share.total(), total);
    ASSERT_EQ(total == 0 ? 0 : share.oldest_of_largest()->claim.owners_total(), most);
  }
}

TEST(InOrderOfEviction, GoesByTheOwnersTotalAndNotTheItemsSize) {
  using Item = std::pair<Owner, size_t>;
  Item large{user_owner("bob"), 25};
  std::vector<Item> small(4, {user_owner("eve"), 10});
  std::vector<Item*> items{&large};
  for (Item& each : small) items.push_back(&each);
  EXPECT_EQ(in_order_of_eviction(items, &Item::first, &Item::second),
            (std::vector{items[1], items[2], &large, items[3], items[4]}));
}

TEST(FairQueue, OwnersTakeTurnsAndKeepTheirOwnOrder) {
  FairQueue<char> queue;
  for (const char item : {'a', 'b', 'c'}) queue.push(user_owner("eve"), item);
  for (const char item : {'x', 'y'}) queue.push(user_owner("bob"), item);
  std::string order;
  while (!queue.is_empty()) order += queue.pop();
  EXPECT_EQ(order, "axbyc");
}

TEST(OwnerBuckets, RefillSteadilyAndApart) {
  OwnerBuckets buckets;
  const OwnerBuckets::Rate rate{1000, 20s};
  const Instant start{1h};
  const Owner eve = user_owner("eve");
  EXPECT_EQ(buckets.take(eve, 1000, rate, start), 0s);
  EXPECT_EQ(buckets.take(eve, 50, rate, start), 1s);
  EXPECT_EQ(buckets.take(user_owner("bob"), 1, rate, start), 0s);
  EXPECT_EQ(buckets.take(eve, 50, rate, start + 1s), 0s);
  buckets.give_back(eve, 50, rate, start + 1s);
  EXPECT_EQ(buckets.take(eve, 50, rate, start + 1s), 0s);
  EXPECT_EQ(buckets.take(eve, 1001, rate, start + 1h), 20ms);
}

}  // namespace
}  // namespace fanlight
