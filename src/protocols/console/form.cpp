#include "protocols/console/form.h"

#include <fmt/core.h>

#include "base/text.h"

namespace fanlight::protocols::console {
namespace {

Result<Json> parse_object(std::string_view text, std::string_view name) {
  const auto json = Json::parse(text);
  if (!json) return fail(fmt::format("the {} must be JSON: {}", name, json.error()));
  if (!json->is(Json::Type::object)) return fail(fmt::format("the {} must be a JSON object", name));
  return *json;
}

}  // namespace

Result<Form> Form::parse(std::string_view body) {
  return parse_object(body, "body").map([](Json fields) { return Form{fields}; });
}

std::vector<std::string> Form::list(std::string_view name) const {
  std::vector<std::string> items;
  for (const auto& item : fields_[name].children()) items.push_back(item.value.as_string().value_or(""));
  return items;
}

Result<std::string> Form::object_text(std::string_view name) const {
  const std::string typed = text(name);
  if (trim(typed).empty()) return "{}";
  return parse_object(typed, name).map([](Json object) { return std::string{object.raw()}; });
}

}  // namespace fanlight::protocols::console
