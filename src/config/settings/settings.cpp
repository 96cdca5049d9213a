#include "config/settings/settings.h"

#include <algorithm>

#include <absl/strings/ascii.h>

namespace fanlight::config {
namespace {

bool is_file_name(std::string_view other_name) { return other_name.find('.') != std::string_view::npos; }

// `home` is the section's member of Config: a Part, or a vector of them for a repeated section.
template <class Home, class Part, class Field, class Value>
void add_setting(Section& section, Home Config::* home, Field Part::* field, const char* key,
                 const Format<Value>& format, Applies applies, const char* description,
                 std::initializer_list<const char*> other_names = {}) {
  Setting setting{key, description, {other_names.begin(), other_names.end()}, format.rule};
  setting.is_secret = format.is_secret;
  setting.applies = applies;
  if constexpr (std::is_same_v<Field, Value>) {
    if (format.show) setting.default_text = format.show(Part{}.*field);
  }
  std::function<Part&(Config&)> find_part;
  if constexpr (std::is_same_v<Home, Part>) {
    find_part = home;
    setting.copy = [=](Config& to, const Config& from) { to.*home.*field = from.*home.*field; };
  } else {
    find_part = [home](Config& config) -> Part& { return (config.*home).back(); };
    setting.copy = [home](Config& to, const Config& from) { to.*home = from.*home; };
    section.add_entry = [home](Config& config) { (config.*home).emplace_back(); };
  }
  setting.assign = [=](Config& config, const WrittenValue& written) -> Result<std::string> {
    const auto value = format.read(written);
    if (!value) return fail(value.error());
    find_part(config).*field = *value;
    return format.show ? format.show(*value) : written.text;
  };
  (setting.key == "NAME" ? section.entry_name.emplace() : section.settings.emplace_back()) =
      std::move(setting);
}

std::vector<Section> make_sections() {
  using enum Applies;
  using namespace formats;
  constexpr size_t billion = 1'000'000'000;
  constexpr size_t most_memory = megabyte * 1024 * 1024;
  const auto timeout = duration(1ms, 24h);
  const auto history_age = duration(0s, 365 * 24h);

  std::vector<Section> sections;
  // clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names
#define SECTION(Struct, member, ...) {      \
    using Part = Struct;                    \
    constexpr auto home = &Config::member;  \
    sections.push_back({__VA_ARGS__});
#define SETTING_IN(field, key, ...) add_setting(sections.back(), home, &Part::field, #key, __VA_ARGS__);
#define SETTING(Type, key, fallback, ...) SETTING_IN(key, key, __VA_ARGS__)
#define MEMBERS(...)
#define END_SECTION }
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
#include "config/settings/table.inc"
  return sections;
}

}  // namespace

const std::vector<Section>& config_sections() {
  static const std::vector<Section> sections = make_sections();
  return sections;
}

std::optional<std::string_view> why_unsupported(std::string_view name) {
  if (name != "apps" && name != "routes.app") return std::nullopt;
  return "Fanlight does not supervise processes; run the application yourself, and give its URL as a route's "
         "proxy_pass";
}

std::vector<std::string> names_in_file(const Section& section, const Setting& setting) {
  std::vector<std::string> names{section.name_of(setting)};
  std::ranges::copy_if(setting.other_names, std::back_inserter(names), is_file_name);
  return names;
}

std::vector<std::string> variable_names(const Section& section, const Setting& setting) {
  if (section.is_repeated()) return {};
  std::vector<std::string> names = names_in_file(section, setting);
  for (std::string& name : names) {
    std::ranges::replace(name, '.', '_');
    name = "FANLIGHT_" + absl::AsciiStrToUpper(name);
  }
  std::ranges::remove_copy_if(setting.other_names, std::back_inserter(names), is_file_name);
  return names;
}

}  // namespace fanlight::config
