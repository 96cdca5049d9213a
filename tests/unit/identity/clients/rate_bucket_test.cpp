#include "identity/clients/rate_bucket.h"

#include <gtest/gtest.h>

namespace fanlight::identity {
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

}  // namespace
}  // namespace fanlight::identity
