#include "data/query/parse/filter_parser.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/json/json.h"
#include "support/sample_schema.h"

namespace fanlight::data::parsing {
namespace {

// Each reading gives the filter on `notes` as text, such as `any(id == [1], title null [])`, or the code of
// its refusal.
struct FilterParserTest : testing::Test {
  static std::string text_of(const Filter& filter) {
    static const std::map<Operator, std::string> operators{
        {Operator::equal, "=="},     {Operator::not_equal, "!="},
        {Operator::greater, ">"},    {Operator::less, "<"},
        {Operator::in, "in"},        {Operator::not_in, "not-in"},
        {Operator::is_null, "null"}, {Operator::is_not_null, "not-null"}};
    std::string values = fmt::format("[{}]", fmt::join(filter.values, "|"));
    if (filter.kind == Filter::Kind::search) return values;
    if (filter.kind == Filter::Kind::comparison)
      return fmt::format("{} {} {}", filter.operand.name(), operators.at(filter.op), values);
    std::vector<std::string> children(filter.children.size());
    std::ranges::transform(filter.children, children.begin(), text_of);
    const std::string name = filter.relation != nullptr              ? filter.relation->name
                             : filter.kind == Filter::Kind::any      ? "any"
                             : filter.kind == Filter::Kind::negation ? "not"
                                                                     : "all";
    return fmt::format("{}({})", name, fmt::join(children, ", "));
  }

  static std::string read(const std::string& json, const std::function<Filter(FilterParser&, Json)>& parse) {
    Usage usage;
    FilterParser parser{sample_schema()->collections.at("notes"), usage};
    try {
      return text_of(parse(parser, Json::parse(json).value()));
    } catch (const Refusal& refusal) {
      return refusal.error.code;
    }
  }

  static std::string where(const std::string& json) { return read(json, &FilterParser::where); }
  static std::string logical(const std::string& json) { return read(json, &FilterParser::logical); }

  static std::string parameter(const char* name, std::string_view text) {
    return read(json_string(text),
                [name](FilterParser& parser, Json value) { return parser.parameter(name, value); });
  }

  static std::string any_of(std::string_view text) {
    return read(json_string(text),
                [](FilterParser& parser, Json value) { return parser.text_group(Filter::Kind::any, value); });
  }

  static std::string search(std::string_view text) {
    return read(json_string(text), [](FilterParser&, Json value) { return FilterParser::search(value); });
  }
};

TEST_F(FilterParserTest, AValueAPairAndAListOfPairsAreAllConditions) {
  EXPECT_EQ(where(R"({"id":5,"title":["!=","a"]})"), "all(id == [5], title != [a])");
  EXPECT_EQ(where(R"({"id":[[">",1],["<",9]]})"), "all(id > [1], id < [9])");
  EXPECT_EQ(where(R"({"id":[1,2]})"), "all(id in [1|2])");
}

TEST_F(FilterParserTest, AMistakenOperatorIsRefusedButAShortWordIsAValue) {
  EXPECT_EQ(where(R"({"title":["startsWith","a"]})"), "UNKNOWN_FILTER_OPERATOR");
  EXPECT_EQ(where(R"({"title":["<>","a"]})"), "UNKNOWN_FILTER_OPERATOR");
  EXPECT_EQ(where(R"({"title":["GT","IN"]})"), "all(title in [GT|IN])");
  EXPECT_EQ(parameter("title", "example.com"), "title == [example.com]");
}

TEST_F(FilterParserTest, NullIsTestedForAndNeverCompared) {
  EXPECT_EQ(where(R"({"title":null})"), "all(title null [])");
  EXPECT_EQ(where(R"({"title":["in",["a",null]]})"), "all(any(title in [a], title null []))");
  EXPECT_EQ(where(R"({"title":["not-in",["a",null]]})"), "all(title not-in [a], title not-null [])");
  EXPECT_EQ(where(R"({"title":[">",null]})"), "INVALID_FILTER_VALUE");
}

TEST_F(FilterParserTest, AListInAUrlMayHaveEscapedCommasOrNoItems) {
  EXPECT_EQ(parameter("title", R"(in.(a\,b,c\\,d))"), R"(title in [a,b|c\|d])");
  EXPECT_EQ(parameter("id", R"(in.(\))"), "id in []");
  EXPECT_EQ(any_of(R"((id.in.(\),id.eq.1))"), "any(id in [], id == [1])");
}

TEST_F(FilterParserTest, GroupsNestAlikeInTextAndInJson) {
  const std::string expected = "any(title == [a.b,c], not(id > [1], id in [2|3]))";
  EXPECT_EQ(any_of(R"((title.eq.a.b\,c,not(id.gt.1,id.in.(2,3))))"), expected);
  EXPECT_EQ(logical(R"({"type":"or","conditions":[{"column":"title","operator":"==","value":"a.b,c"},
      {"type":"not","conditions":[{"column":"id","operator":">","value":1},
                                  {"column":"id","operator":"in","value":[2,3]}]}]})"),
            expected);
}

TEST_F(FilterParserTest, AMalformedOrTooDeepGroupIsRefused) {
  EXPECT_EQ(any_of("(and(id.eq.1)"), "INVALID_LOGICAL_GROUP");
  EXPECT_EQ(any_of("(id.1)"), "INVALID_LOGICAL_GROUP");
  EXPECT_EQ(any_of("(id.is.1)"), "UNKNOWN_FILTER_OPERATOR");
  std::string nested = "(id.eq.1)";
  for (size_t depth = 1; depth < max_group_depth; ++depth) nested = fmt::format("(or{})", nested);
  EXPECT_TRUE(any_of(nested).starts_with("any(any("));
  EXPECT_EQ(any_of("(or" + nested + ")"), "INVALID_LOGICAL_GROUP");
}

TEST_F(FilterParserTest, NotEqualAcrossARelationMeansThatNoRelatedRowIsEqual) {
  EXPECT_EQ(parameter("tags.name", "eq.a"), "tags(name == [a])");
  EXPECT_EQ(parameter("tags.name", "neq.a"), "not(tags(name == [a]))");
}

TEST_F(FilterParserTest, AConditionMustFitAFieldThatIsServed) {
  EXPECT_EQ(parameter("secret", "eq.a"), "UNKNOWN_FILTER_FIELD");
  EXPECT_EQ(parameter("tags.notes.secret", "eq.a"), "UNKNOWN_FILTER_FIELD");
  EXPECT_EQ(parameter("id", "eq.five"), "INVALID_FILTER_VALUE");
  EXPECT_EQ(parameter("id", "like.5%"), "INVALID_FILTER_OPERATOR");
}

TEST_F(FilterParserTest, ASearchTakesWordsAndPhrasesLiterally) {
  EXPECT_EQ(search(R"( 50%  "a b_c" )"), R"(all([%50\%%], [%a b\_c%]))");
}

}  // namespace
}  // namespace fanlight::data::parsing
