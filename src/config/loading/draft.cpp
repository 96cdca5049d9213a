#include "config/loading/draft.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "base/text.h"

namespace fanlight::config {

void ConfigDraft::add_entry(const Section& section) {
  section.add_entry(config_);
  const auto [last, is_first] = last_entries_.try_emplace(section.name);
  if (!is_first) ++last->second;
}

void ConfigDraft::set(const Section& section, const Setting& setting, const WrittenValue& written,
                      const ConfigPlace& place) {
  const auto value = setting.assign(config_, written);
  if (!value) {
    report(place.label(), value.error());
    return;
  }
  std::vector<Given>& given = given_[section.name_of(setting)];
  if (!section.is_repeated() && !given.empty()) {
    const Given& earlier = given.back();
    if (earlier.place.is_variable() == place.is_variable() && earlier.value != *value) {
      report(place.label(), fmt::format("{} is the same setting and has another value; keep one of them",
                                        earlier.place.label()));
    }
    given.clear();
  }
  given.push_back({place, *value});

  const size_t entry = section.is_repeated() ? last_entries_.at(section.name) : 0;
  auto& entries = values_[section.name_of(setting)];
  entries[entry] = written.shape == WrittenValue::Shape::table ? absl::StrJoin(written.items, "=") : *value;
  if (entries[entry] == setting.default_text) entries.erase(entry);
}

void ConfigDraft::report(std::string_view label, std::string_view problem) {
  problems_.push_back(escape_controls(fmt::format("{}: {}", label, problem)));
}

std::vector<ConfigPlace> ConfigDraft::places_of(const std::string& name) const {
  std::vector<ConfigPlace> places;
  if (const auto found = given_.find(name); found != given_.end()) {
    for (const Given& given : found->second) places.push_back(given.place);
  }
  return places;
}

}  // namespace fanlight::config
