#include "config/settings/reference.h"

#include <algorithm>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "config/settings/settings.h"

namespace fanlight::config {
namespace {

std::string reference_row(const Section& section, const Setting& setting) {
  const bool is_required = std::ranges::count(section.required_keys, setting.key) > 0;
  const std::string fallback = is_required                    ? "required"
                               : setting.default_text.empty() ? "none"
                                                              : fmt::format("`{}`", setting.default_text);
  const std::string others = setting.other_names.empty()
                                 ? ""
                                 : fmt::format(" Also `{}`.", absl::StrJoin(setting.other_names, "`, `"));
  return fmt::format("|`{}`|{}|{}|{}{}{}|\n", setting.key, fallback,
                     absl::StrReplaceAll(setting.rule, {{"|", "\\|"}, {"*", "\\*"}}), setting.description,
                     others, setting.applies == Applies::on_restart ? "" : " Reloadable.");
}

}  // namespace

std::string config_reference() {
  std::string page = "## Reference\n";
  for (const Section& section : config_sections()) {
    page += fmt::format("\n### `{}`\n\n{}\n\n|Key|Default|Value|Meaning|\n|-|-|-|-|\n", section.heading(),
                        section.description);
    for (const Setting& setting : section.settings) page += reference_row(section, setting);
  }
  return page;
}

}  // namespace fanlight::config
