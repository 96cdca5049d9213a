#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/loading/load.h"
#include "config/settings/section.h"

namespace fanlight::config {

// Where a value was written, and under which of its names.
struct ConfigPlace {
  std::string source;  // "FILE:LINE", or empty for a variable
  std::string name;

  [[nodiscard]] bool is_variable() const { return source.empty(); }
  [[nodiscard]] std::string label() const { return is_variable() ? name : source + ": " + name; }
};

// A configuration while it is read: first the file, then the variables. It gathers every problem, so that
// one run shows them all.
class ConfigDraft {
 public:
  void add_entry(const Section& section);
  void set(const Section& section, const Setting& setting, const WrittenValue& written,
           const ConfigPlace& place);
  void report(std::string_view label, std::string_view problem);

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const SettingValues& values() const { return values_; }
  [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }

  // Where "section.key" got its value, once for each entry of a repeated section. Empty for a default.
  [[nodiscard]] std::vector<ConfigPlace> places_of(const std::string& name) const;

 private:
  struct Given {
    ConfigPlace place;
    std::string value;
  };

  Config config_;
  std::map<std::string, std::vector<Given>> given_;
  std::map<std::string, size_t> last_entries_;
  SettingValues values_;
  std::vector<std::string> problems_;
};

}  // namespace fanlight::config
