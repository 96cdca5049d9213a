#include "base/text.h"
#include "config/formats/rules.h"

namespace fanlight::config::formats {

Format<std::vector<std::string>> one_item(const Format<std::string>& item) {
  const auto read = [item](const WrittenValue& written) {
    return item.read(written).map([](const std::string& value) { return std::vector{value}; });
  };
  return {item.rule, read, {}, item.is_secret};
}

Format<std::vector<std::string>> list_of(Format<std::string> item) {
  const std::string rule = "a list, each item " + item.rule;
  const bool is_secret = item.is_secret;
  const auto read =
      [rule, item = std::move(item)](const WrittenValue& written) -> Result<std::vector<std::string>> {
    if (written.shape == WrittenValue::Shape::table) return fail(breach(rule, written));
    std::vector<std::string> texts = written.items;
    for (const std::string_view part : split(written.text, ',')) {
      if (!trim(part).empty()) texts.emplace_back(trim(part));
    }
    for (std::string& text : texts) {
      auto value = item.read({text});
      if (!value) return fail(value.error());
      text = std::move(*value);
    }
    return texts;
  };
  return {rule, read, [](const std::vector<std::string>& items) { return absl::StrJoin(items, ", "); },
          is_secret};
}

Format<std::vector<std::string>> not_empty(Format<std::vector<std::string>> list) {
  list.read = [read = list.read](const WrittenValue& written) -> Result<std::vector<std::string>> {
    auto items = read(written);
    if (items && items->empty()) return fail("it is empty; name at least one, or leave the setting out");
    return items;
  };
  return list;
}

}  // namespace fanlight::config::formats
