#include "config/loading/reloading.h"

#include <algorithm>

#include "config/settings/settings.h"

namespace fanlight::config {
namespace {

// Every setting by its "section.key", in the order of the reference. That includes each NAME.
std::vector<std::pair<std::string, const Setting*>> settings_by_name() {
  std::vector<std::pair<std::string, const Setting*>> all;
  for (const Section& section : config_sections()) {
    if (section.entry_name) all.emplace_back(section.name_of(*section.entry_name), &*section.entry_name);
    for (const Setting& setting : section.settings) all.emplace_back(section.name_of(setting), &setting);
  }
  return all;
}

}  // namespace

bool is_reloadable(std::string_view name) {
  return std::ranges::any_of(settings_by_name(), [name](const auto& each) {
    return each.first == name && each.second->applies != Applies::on_restart;
  });
}

void take_reloadable(Config& running, const Config& fresh) {
  for (const auto& [name, setting] : settings_by_name()) {
    if (setting->applies == Applies::on_reload) setting->copy(running, fresh);
  }
}

std::vector<std::string> changed_settings(SettingValues before, SettingValues after) {
  std::vector<std::string> names;
  for (const auto& [name, setting] : settings_by_name()) {
    if (before[name] != after[name]) names.push_back(name);
  }
  return names;
}

}  // namespace fanlight::config
