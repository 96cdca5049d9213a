#include "data/query/row_id.h"

#include <deque>

#include <gmock/gmock.h>

#include "data/query/parse/parsing.h"
#include "data/query/values/type_oids.h"

#include "base/json/json_writer.h"

namespace fanlight::data {
namespace {

// A collection whose key has the fields a, b, c…, one for each letter: `t` for text and `i` for an integer.
class KeyedCollection {
 public:
  explicit KeyedCollection(std::string_view types) {
    for (const char letter : types) {
      Column& column = columns_.emplace_back();
      column.type = letter == 'i' ? ColumnType{ColumnType::Kind::integer, type_oids::integer}
                                  : ColumnType{ColumnType::Kind::text, type_oids::text};
      collection_.fields.push_back({std::string(1, static_cast<char>('a' + columns_.size() - 1)), &column});
    }
    for (const Field& field : collection_.fields) collection_.key.push_back(&field);
  }

  // The parts with a bar after each, or the refusal's code.
  [[nodiscard]] std::string read(std::string_view id) const {
    try {
      std::string text;
      for (const Literal& part : parsing::key_parts(collection_, id)) text += part.text + '|';
      return text;
    } catch (const parsing::Refusal& refusal) {
      return refusal.error.code;
    }
  }

 private:
  std::deque<Column> columns_;
  Collection collection_;
};

TEST(RowId, KeyOfOneColumnTakesTheIdAsItIs) {
  for (const std::string id : {"a:::b", R"(["a"])", ""}) EXPECT_EQ(KeyedCollection{"t"}.read(id), id + '|');
}

TEST(RowId, JoinedPartsAreReadWhereTheyHaveOneMeaning) {
  EXPECT_EQ(KeyedCollection{"tt"}.read(":a::b:::c:"), ":a::b|c:|");
  EXPECT_EQ(KeyedCollection{"tt"}.read("[1]:::{}"), "[1]|{}|");
  EXPECT_EQ(KeyedCollection{"ttt"}.read("a::::::c"), "a||c|");
  EXPECT_EQ(KeyedCollection{"it"}.read("1::::a:::b"), "1|:a:::b|");
  EXPECT_EQ(KeyedCollection{"ti"}.read("a:::b::::1"), "a:::b:|1|");
  EXPECT_EQ(KeyedCollection{"tt"}.read("a"), "");
  EXPECT_EQ(KeyedCollection{"ti"}.read("a::::b"), "");
}

TEST(RowId, IdWithTwoMeaningsIsRefused) {
  for (const char* id : {"x::::y", "a:::b:::c", R"(["a:::b","c"])"})
    EXPECT_EQ(KeyedCollection{"tt"}.read(id), "AMBIGUOUS_ID") << id;
  EXPECT_EQ(KeyedCollection{std::string(20, 't')}.read(std::string(100'000, ':')), "AMBIGUOUS_ID");
}

TEST(RowId, JsonMustHoldExactlyTheKey) {
  const KeyedCollection cells{"ti"};
  EXPECT_EQ(cells.read(R"({"b":1,"a":"x"})"), "x|1|");
  for (const char* id : {"[]", R"(["x"])", R"(["x",1,2])", "[null,1]", R"({"a":"x","c":1})",
                         R"({"a":"x","a":"y"})", R"({"a":"x","b":1,"c":2})"})
    EXPECT_EQ(cells.read(id), "BAD_REQUEST") << id;
}

TEST(RowId, ArrayNamesItsOwnPartsWhateverTheyHold) {
  const KeyedCollection cells{"tt"};
  const std::vector<std::string> texts{
      "", ":", "::", ":::", "::::", "x:", ":y", "\\::", "\",\"", "null", "]"};
  for (const std::string& first : texts) {
    for (const std::string& second : texts) {
      const std::string array = json_array_of(std::vector{first, second});
      EXPECT_EQ(cells.read(*id_text(Json::trusted(array))),
                std::string{first}.append("|").append(second) + '|');
    }
  }
}

}  // namespace
}  // namespace fanlight::data
