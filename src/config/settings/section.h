#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "config/formats/formats.h"

// What the table of settings is made of, and the helpers that let a setting be one row of it.
namespace fanlight::config {

struct Setting {
  std::string key;
  std::string description;
  std::vector<std::string> other_names;  // "section.key" in the file, or a VARIABLE
  std::string rule;
  std::string default_text;
  bool is_secret = false;

  // Stores the value, and returns a text that is the same however the value was spelled.
  std::function<Result<std::string>(Config&, const WrittenValue&)> assign;
};

struct Section {
  std::string name;  // may be dotted, for a section inside another
  std::string description;
  std::vector<Setting> settings;

  // Only for a [[repeated]] or [named.NAME] section, whose settings go to the entry added last.
  std::function<void(Config&)> add_entry;
  std::vector<std::string> required_keys;
  std::optional<Setting> entry_name;  // only for a named one: takes the NAME

  [[nodiscard]] bool is_repeated() const { return add_entry != nullptr; }
  [[nodiscard]] std::string heading() const {
    if (entry_name) return "[" + name + ".NAME]";
    return is_repeated() ? "[[" + name + "]]" : "[" + name + "]";
  }
  [[nodiscard]] std::string name_of(const Setting& setting) const { return name + "." + setting.key; }
};

// A setting that is stored in a field of Part. Its default is that field's.
template <class Part>
class SettingRow {
 public:
  template <class Field, class Value>
  SettingRow(const char* key, Field Part::* field, const Format<Value>& format, const char* description,
             std::initializer_list<const char*> other_names = {})
      : setting_{key,         description, {other_names.begin(), other_names.end()},
                 format.rule, {},          format.is_secret},
        assign_{[field, format](Part& part, const WrittenValue& written) -> Result<std::string> {
          const auto value = format.read(written);
          if (!value) return fail(value.error());
          part.*field = *value;
          return format.show ? format.show(*value) : written.text;
        }} {
    if constexpr (std::is_same_v<Field, Value>) {
      static const Part defaults{};
      if (format.show) setting_.default_text = format.show(defaults.*field);
    }
  }

  [[nodiscard]] Setting stored_in(std::function<Part&(Config&)> find_part) const {
    Setting setting = setting_;
    setting.assign = [assign = assign_, find = std::move(find_part)](Config& config,
                                                                     const WrittenValue& written) {
      return assign(find(config), written);
    };
    return setting;
  }

 private:
  Setting setting_;
  std::function<Result<std::string>(Part&, const WrittenValue&)> assign_;
};

template <class Part>
[[nodiscard]] Section single_section(const char* name, Part Config::* part, const char* description,
                                     std::initializer_list<SettingRow<std::type_identity_t<Part>>> rows) {
  Section section{name, description};
  for (const auto& row : rows) section.settings.push_back(row.stored_in(part));
  return section;
}

template <class Part>
[[nodiscard]] std::function<Part&(Config&)> last_of(std::vector<Part> Config::* entries) {
  return [entries](Config& config) -> Part& { return (config.*entries).back(); };
}

template <class Part>
[[nodiscard]] Section repeated_section(const char* name, std::vector<Part> Config::* entries,
                                       const char* description, std::vector<std::string> required_keys,
                                       std::initializer_list<SettingRow<std::type_identity_t<Part>>> rows) {
  const auto add_entry = [entries](Config& config) { (config.*entries).emplace_back(); };
  Section section{name, description, {}, add_entry, std::move(required_keys)};
  for (const auto& row : rows) section.settings.push_back(row.stored_in(last_of(entries)));
  return section;
}

template <class Part>
[[nodiscard]] Section named_section(const char* name, std::vector<Part> Config::* entries,
                                    const Format<std::string>& name_format, const char* description,
                                    std::initializer_list<SettingRow<std::type_identity_t<Part>>> rows) {
  Section section = repeated_section(name, entries, description, {}, rows);
  section.entry_name = SettingRow<Part>{"NAME", &Part::name, name_format, ""}.stored_in(last_of(entries));
  return section;
}

}  // namespace fanlight::config
