#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/formats/formats.h"

// The rows of table.inc, as the loader and the reference page use them.
namespace fanlight::config {

// When a running server follows a change of a setting.
enum class Applies : char {
  on_restart,
  on_reload,  // copied into each worker's Config, so it must be read from there each time it is needed
  by_owner,   // at a reload too, but its owner takes it: the key ring, TLS or the router
};

struct Setting {
  std::string key;
  std::string description;
  std::vector<std::string> other_names;  // "section.key" in the file, or a VARIABLE
  std::string rule;
  std::string default_text;
  bool is_secret = false;
  Applies applies = Applies::on_restart;

  // Stores the value, and returns a text that is the same however the value was spelled.
  std::function<Result<std::string>(Config&, const WrittenValue&)> assign;

  // In a repeated section it copies all entries whole.
  std::function<void(Config& to, const Config& from)> copy;
};

struct Section {
  std::string name;  // may be dotted, for a section inside another
  std::string description;
  std::vector<std::string> required_keys;  // of each entry
  std::vector<Setting> settings;

  // Only for a [[repeated]] or [named.NAME] section, whose settings go to the entry added last.
  std::function<void(Config&)> add_entry;
  std::optional<Setting> entry_name;  // only for a named one: takes the NAME

  [[nodiscard]] bool is_repeated() const { return add_entry != nullptr; }
  [[nodiscard]] std::string heading() const {
    if (entry_name) return "[" + name + ".NAME]";
    return is_repeated() ? "[[" + name + "]]" : "[" + name + "]";
  }
  [[nodiscard]] std::string name_of(const Setting& setting) const { return name + "." + setting.key; }
};

}  // namespace fanlight::config
