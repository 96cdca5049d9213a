#include "base/json/json_writer.h"

#include <vector>

#include <gmock/gmock.h>

namespace fanlight {
namespace {

TEST(JsonWriter, WritesEachValueByItsType) {
  EXPECT_EQ(json_object("s", "a", "i", -1, "u", UINT64_MAX, "d", 0.5, "b", true, "n", nullptr),
            R"({"s":"a","i":-1,"u":18446744073709551615,"d":0.5,"b":true,"n":null})");
  EXPECT_EQ(json_array(std::optional<int>{}, std::optional{2}, null_if_empty(""), null_if_empty("a"), NAN),
            R"([null,2,null,"a",null])");
  EXPECT_EQ(json_array(json_object(), json_array(), std::vector<int>{}), "[{},[],[]]");
}

TEST(JsonWriter, EscapesStringsAndComputedKeys) {
  const std::string text = "\"\\\n";
  EXPECT_EQ(json_object(text, text, "all", std::vector{text, std::string{"["}, text}),
            R"({"\"\\\n":"\"\\\n","all":["\"\\\n","[","\"\\\n"]})");
}

TEST(JsonWriter, QuotesJsonOnlyWhenItIsAPlainString) {
  const std::string plain = json_array(1);
  EXPECT_EQ(json_array(plain, json_array(1), raw_json(plain), Json::trusted(plain), Json{}),
            R"(["[1]",[1],[1],[1],null])");
}

TEST(JsonWriter, LeavesOutOptionalMembersWithTheirCommas) {
  const std::string none;
  const std::string some = "x";
  EXPECT_EQ(json_object("a", unless_empty(none), "b", only_if(true, 1), "c", only_if(false, 2), "d",
                        unless_empty(some)),
            R"({"b":1,"d":"x"})");
}

TEST(JsonWriter, GrowsObjectsAndArrays) {
  JsonText list = json_array_of(std::vector{1, 2}, [](int id) { return json_object("id", id); });
  list.push(3);
  JsonText object = json_object();
  object.add("list", list);
  object.add("more", false);
  EXPECT_EQ(object, R"({"list":[{"id":1},{"id":2},3],"more":false})");
}

TEST(JsonWriter, AppendsToWhatIsThere) {
  std::string out = "data: ";
  append_json_object(out, "a", 1);
  append_json_members(out += " {", "b", 2, "c", 3);
  EXPECT_EQ(out, R"(data: {"a":1} {"b":2,"c":3)");
}

}  // namespace
}  // namespace fanlight
