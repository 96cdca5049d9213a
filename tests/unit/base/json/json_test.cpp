#include "base/json/json.h"

#include <gmock/gmock.h>

namespace fanlight {
namespace {

TEST(Json, KeepsEveryByteOfAValue) {
  const auto json =
      Json::parse(R"( {"a" : [ 1 , {"}":"]\\"} ] , "big":123456789012345678901234567890.50,"n":null} )");
  ASSERT_TRUE(json);
  EXPECT_EQ((*json)["a"].raw(), R"([ 1 , {"}":"]\\"} ])");
  EXPECT_EQ((*json)["big"].raw(), "123456789012345678901234567890.50");
  EXPECT_TRUE((*json)["n"].is(Json::Type::null));
  EXPECT_FALSE((*json)["absent"].exists());
}

TEST(Json, ReadsKeysByTheirMeaningAndTakesTheLastOfARepeatedOne) {
  const Json json = *Json::parse(R"({"exp":1,"e\u0078p":2,"a\\b":3})");
  EXPECT_EQ(json["exp"].as_int(), 2);
  EXPECT_EQ(json["a\\b"].as_int(), 3);
  EXPECT_FALSE(json["a\\\\b"].exists());
}

TEST(Json, IntegersHaveNoFractionAndFitTheirType) {
  for (const std::string_view text : {"1.0", "1e3", "\"1\"", "18446744073709551616", "-1"}) {
    EXPECT_FALSE(Json::parse(text)->as_uint()) << text;
  }
  EXPECT_EQ(Json::parse("18446744073709551615")->as_uint(), UINT64_MAX);
}

TEST(Json, RefusesWhatIsNotJson) {
  for (const std::string_view text : {"", "{", "[1,]", "01", "1 2", "nul", R"("\x")", "\"\n\"", "\"\xff\"",
                                      R"({"a"})", R"("\ud8)", R"("\)", "NaN"}) {
    EXPECT_FALSE(Json::parse(text)) << text;
  }
}

TEST(Json, NestsUpToItsLimit) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(Json::parse(nested(Json::max_depth)));
  EXPECT_THAT(Json::parse(nested(Json::max_depth + 1)).error(), testing::HasSubstr("nested"));
}

TEST(Json, TakesHalfOfASurrogatePair) {
  const auto json = Json::parse(R"("\ud83d\ude00\ud83d\\ud83d\ude00")");
  ASSERT_TRUE(json);
  EXPECT_EQ(json->as_string(), "😀\uFFFD\\ud83d\uFFFD");
}

TEST(Json, NoNameOrIdHasHalfOfASurrogatePair) {
  const Json half = Json::trusted(R"("a\ud83d")");
  EXPECT_EQ(half.as_name(), std::nullopt);
  EXPECT_EQ(half.as_id(), std::nullopt);
  EXPECT_EQ(Json::trusted(R"("\ud83d\ude00\ufffd")").as_id(), "😀\uFFFD");
}

TEST(Json, WrittenStringsReadBackTheSame) {
  std::string text = "é\u2028";
  for (int byte = 0; byte < 128; ++byte) text += static_cast<char>(byte);
  EXPECT_EQ(Json::parse(json_string(text))->as_string(), text);
}

}  // namespace
}  // namespace fanlight
