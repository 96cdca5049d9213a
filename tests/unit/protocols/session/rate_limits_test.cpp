#include "protocols/session/rate_limits.h"

#include <gtest/gtest.h>

#include "support/manual_loop.h"

namespace fanlight::protocols {
namespace {

TEST(RateBucket, ABurstIsServedThenRefusedThenAFlood) {
  RateBucket bucket;
  const Instant now{1h};
  for (int count = 0; count < 100; ++count) ASSERT_EQ(bucket.charge(50, now), RateBucket::Verdict::allowed);
  for (int count = 0; count < 100; ++count) ASSERT_EQ(bucket.charge(50, now), RateBucket::Verdict::refused);
  EXPECT_EQ(bucket.charge(50, now), RateBucket::Verdict::flooding);
}

TEST(RateBucket, RestRefillsItButNoFurtherThanFull) {
  RateBucket bucket;
  for (const Instant now : {Instant{1h}, Instant{2h}}) {
    EXPECT_EQ(bucket.charge(1, now), RateBucket::Verdict::allowed);
    EXPECT_EQ(bucket.charge(1, now), RateBucket::Verdict::allowed);
    EXPECT_EQ(bucket.charge(1, now), RateBucket::Verdict::refused);
  }
}

TEST(RateBucket, RequestsThatWeKeptWaitingAreNoBurst) {
  RateBucket bucket;
  for (int count = 0; count < 12; ++count)
    ASSERT_EQ(bucket.charge(1, Instant{1h}, 10s), RateBucket::Verdict::allowed);
  EXPECT_EQ(bucket.charge(1, Instant{1h}, 10s), RateBucket::Verdict::refused);
}

TEST(RateBucket, TryingTooOftenStillGetsTheRate) {
  net::ManualLoop loop;
  RateBucket bucket;
  const RateBucket::Rate ten_a_minute{10, 1min};
  const auto count_allowed = [&] {
    int allowed = 0;
    for (int count = 0; count < 100; ++count) allowed += bucket.try_charge(ten_a_minute, loop.now()) ? 1 : 0;
    return allowed;
  };
  EXPECT_EQ(count_allowed(), 10);
  loop.advance(13s);
  EXPECT_EQ(count_allowed(), 2);
  loop.advance(1h);
  EXPECT_EQ(count_allowed(), 10);
}

TEST(MinuteBudgets, EachIsSpentApartAndBothRenewAfterTheMinute) {
  net::ManualLoop loop;
  MinuteBudgets budgets;
  const auto charge = [&](MinuteBudgets::Budget budget) { return budgets.charge(budget, 1, 1, loop.now()); };
  EXPECT_EQ(charge(MinuteBudgets::requests), RateVerdict::allowed);
  loop.advance(59s);
  EXPECT_EQ(charge(MinuteBudgets::requests), RateVerdict::refused);
  EXPECT_EQ(charge(MinuteBudgets::channel_frames), RateVerdict::allowed);
  EXPECT_EQ(charge(MinuteBudgets::channel_frames), RateVerdict::refused);
  loop.advance(1s);
  EXPECT_EQ(charge(MinuteBudgets::requests), RateVerdict::allowed);
  EXPECT_EQ(charge(MinuteBudgets::channel_frames), RateVerdict::allowed);
}

TEST(MinuteBudgets, AFloodIsTwiceTheLimitAndAThousandMore) {
  MinuteBudgets budgets;
  const auto charge = [&](size_t cost) {
    return budgets.charge(MinuteBudgets::requests, 10, cost, Instant{1h});
  };
  EXPECT_EQ(charge(1019), RateVerdict::allowed);
  EXPECT_EQ(charge(1), RateVerdict::refused);
  EXPECT_EQ(charge(1), RateVerdict::flooding);
}

}  // namespace
}  // namespace fanlight::protocols
