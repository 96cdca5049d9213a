#include "identity/revocation/postdated_tokens.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace fanlight::identity {
namespace {

constexpr Principal::IssueTime noon{Principal::IssueTime::duration{1'800'000'000}};
constexpr std::chrono::sys_seconds noon_seconds{noon};

// As it is read at noon.
PrincipalPtr token_dated_ahead(std::string uid, std::uint32_t seconds) {
  return std::make_shared<const Principal>(Principal{
      .uid = std::move(uid), .stated_issue = noon + Principal::IssueTime::duration{seconds}, .issued = noon});
}

Revocation user_revoked_at(std::chrono::seconds after_noon) {
  return {.uid = "u1", .issued_before = noon_seconds + after_noon, .until = noon_seconds + 24h};
}

TEST(PostdatedTokens, NamesTheUsersTokensThatWereShownBeforeARevocationAndOutrunIt) {
  PostdatedTokens tokens;
  for (const std::uint32_t ahead : {0, 4, 5, 20})
    ASSERT_TRUE(tokens.date(token_dated_ahead("u1", ahead), noon_seconds));
  ASSERT_TRUE(tokens.date(token_dated_ahead("u2", 21), noon_seconds));
  ASSERT_TRUE(tokens.date(token_dated_ahead("u1", 20), noon_seconds + 6s));
  ASSERT_TRUE(tokens.date(token_dated_ahead("u1", 25), noon_seconds + 5s));

  EXPECT_THAT(tokens.missed_by(user_revoked_at(5s)),
              testing::ElementsAre(revocation_by_issue_time("u1", noon_seconds + 5s, noon_seconds + 24h),
                                   revocation_by_issue_time("u1", noon_seconds + 20s, noon_seconds + 24h)));
  EXPECT_THAT(tokens.missed_by({.uid = "u1", .claim = "sid", .value = "s"}), testing::IsEmpty());
}

TEST(PostdatedTokens, ATokenKeepsTheTimeAtWhichItWasFirstShown) {
  PostdatedTokens tokens;
  const PrincipalPtr early = token_dated_ahead("u1", 20);
  ASSERT_TRUE(tokens.date(early, noon_seconds));
  Principal later = *early;
  later.issued = later.stated_issue;
  EXPECT_EQ((*tokens.date(std::make_shared<const Principal>(later), noon_seconds + 1min))->issued, noon);
}

TEST(PostdatedTokens, OnlyAPostdatedTokensSignOutBecomesARevocation) {
  const Verdict signed_out = fail_with(session_signed_out);
  const Verdict gone = fail_with(TokenError{TokenError::Kind::revoked, "the account does not exist"});
  EXPECT_TRUE(lasting_sign_out(*token_dated_ahead("u1", 20), signed_out, noon_seconds));
  EXPECT_FALSE(lasting_sign_out(*token_dated_ahead("u1", 20), gone, noon_seconds));
  EXPECT_FALSE(lasting_sign_out(*token_dated_ahead("u1", 0), signed_out, noon_seconds));
}

TEST(PostdatedTokens, RefusesWhatItCannotRememberUntilOthersLapse) {
  PostdatedTokens tokens{1};
  ASSERT_TRUE(tokens.date(token_dated_ahead("u1", 3600), noon_seconds));
  tokens.forget_lapsed(noon_seconds + 1h);
  EXPECT_TRUE(tokens.date(token_dated_ahead("u1", 3600), noon_seconds));
  EXPECT_TRUE(tokens.date(token_dated_ahead("u2", 0), noon_seconds));
  EXPECT_FALSE(tokens.date(token_dated_ahead("u2", 5), noon_seconds));
  tokens.forget_lapsed(noon_seconds + 2h);
  EXPECT_TRUE(tokens.date(token_dated_ahead("u2", 5), noon_seconds));
}

}  // namespace
}  // namespace fanlight::identity
