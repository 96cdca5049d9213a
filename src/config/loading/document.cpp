#include "config/loading/document.h"

#include <algorithm>
#include <sstream>

#include <absl/strings/match.h>
#include <fmt/core.h>
#include <toml++/toml.h>

#include "base/saved_text.h"
#include "base/text.h"
#include "config/loading/suggest.h"
#include "config/settings/settings.h"

namespace fanlight::config {
namespace {

std::string text_of(const toml::node& node) {
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  std::ostringstream text;
  text << toml::toml_formatter{node};
  return text.str();
}

// No setting takes a list or a table inside another.
bool has_nested_value(const toml::node& node) {
  if (const auto* list = node.as_array())
    return std::ranges::any_of(*list, [](const toml::node& item) { return !item.is_value(); });
  if (const auto* table = node.as_table()) {
    for (const auto& [key, value] : *table)
      if (!value.is_value()) return true;
  }
  return false;
}

// toml++ sorts a table by key, and errors read best from the top of the file down.
std::vector<const toml::key*> keys_in_order(const toml::table& table) {
  std::vector<const toml::key*> keys;
  for (const auto& [key, node] : table) keys.push_back(&key);
  std::ranges::sort(
      keys, [](const auto* left, const auto* right) { return left->source().begin < right->source().begin; });
  return keys;
}

class DocumentReader {
 public:
  DocumentReader(const ConfigDocument& document, ConfigDraft& draft) : document_{document}, draft_{draft} {}

  void read() {
    if (!check_encoding()) return;
    try {
      read_table(toml::parse(document_.text), "");
    } catch (const toml::parse_error& error) {
      report_syntax(error);
    }
  }

 private:
  [[nodiscard]] std::string at_line(size_t line) const { return fmt::format("{}:{}", document_.name, line); }

  bool check_encoding() {
    size_t number = 0;
    for (const std::string_view line : split(document_.text, '\n')) {
      ++number;
      const std::string_view fault = encoding_fault(line);
      if (fault.empty()) continue;
      draft_.report(at_line(number), fault);
      return false;
    }
    return true;
  }

  void report_syntax(const toml::parse_error& error) {
    const auto lines = split(document_.text, '\n');
    const size_t number = std::clamp<size_t>(error.source().begin.line, 1, lines.size());
    const std::string_view line = lines[number - 1];
    const std::string_view key = trim(line.substr(0, line.find('=')));
    const auto holds = [line](std::initializer_list<const char*> marks) {
      return std::ranges::any_of(marks, [line](const char* mark) { return line.find(mark) != line.npos; });
    };

    std::string label = at_line(number);
    bool may_hold_secret = false;
    for (const Section& section : config_sections()) {
      for (const Setting& setting : section.settings) {
        if (setting.key == key) label = fmt::format("{}: {}", at_line(number), key);
        may_hold_secret |= setting.is_secret && holds({setting.key.c_str()});
      }
    }

    std::string problem{error.description()};
    const bool is_repeat = absl::StrContains(problem, "redefine");
    if (trim(line).find('\r') != std::string_view::npos) {
      problem = "lines end in a lone CR; save the file with LF or CRLF line endings";
    } else if (key.starts_with("```")) {
      problem = "this line is a Markdown fence, not TOML; remove it";
    } else if (holds({"“", "”", "„", "‘", "’"}) && !is_repeat) {
      problem = "this line has curly quotes; TOML needs straight ones (\")";
    } else if (holds({"\u00a0", "\u202f", "\u200b"}) && !is_repeat) {
      problem = "this line has a no-break or zero-width space; type it again with plain spaces";
    } else if (may_hold_secret && !is_repeat) {
      // Replace toml++'s description, which quotes what it could not read and so might show a secret.
      problem = "this is not valid TOML; write key = \"value\" on one line, or 'value' if it holds \\ or \"";
    } else if (document_.file.empty() && lines.size() == 1 && !holds({"=", "["})) {
      problem = "this variable holds the text of a config file, not its path";
    } else if (const auto value = trim(line.substr(std::min(line.find('='), line.size() - 1) + 1));
               holds({"="}) && !is_repeat && value.find_first_of("\"'") == value.npos) {
      problem += "; text, sizes and durations need quotes, as in \"5m\"";
    }
    draft_.report(label, problem);
  }

  // In a named entry `path` is the section's name, and `entry` is the name that errors show in its place.
  void read_table(const toml::table& table, const std::string& path, const std::string& entry = {}) {
    for (const toml::key* key : keys_in_order(table)) {
      const toml::node& node = *table.get(*key);
      const std::string name =
          path.empty() ? std::string{key->str()} : fmt::format("{}.{}", path, key->str());
      const ConfigPlace place{at_line(key->source().begin.line),
                              entry.empty() ? name : fmt::format("{}.{}", entry, key->str())};
      if (const auto reason = why_unsupported(name)) {
        draft_.report(place.label(), *reason);
      } else if (absl::StrContains(std::string{key->str()}, '.') ||
                 !(read_setting(node, name, place) || read_section(node, place))) {
        const bool is_section = path.empty() && (node.is_table() || node.is_array_of_tables());
        draft_.report(place.label(), is_section ? "unknown section; " + fix_for_section(place.name)
                                                : "unknown key; " + fix_for_key(path, key->str()));
      }
    }
  }

  // read_setting() and read_section() each return whether the name is one that they know.
  bool read_setting(const toml::node& node, const std::string& name, const ConfigPlace& place) {
    for (const Section& section : config_sections()) {
      for (const Setting& setting : section.settings) {
        if (std::ranges::count(names_in_file(section, setting), name) == 0) continue;
        if (has_nested_value(node)) {
          draft_.report(place.label(),
                        fmt::format("it has a list or a table inside it; it must be {}", setting.rule));
        } else {
          draft_.set(section, setting, written_value(node), place);
        }
        return true;
      }
    }
    return false;
  }

  bool read_section(const toml::node& node, const ConfigPlace& place) {
    const auto& sections = config_sections();
    const auto section = std::ranges::find(sections, place.name, &Section::name);
    if (section == sections.end()) {
      const auto is_inside = [&](const Section& inner) { return inner.name.starts_with(place.name + "."); };
      if (!node.is_table() || std::ranges::none_of(sections, is_inside)) return false;
      read_table(*node.as_table(), place.name);
    } else if (!section->is_repeated() && node.is_table()) {
      read_table(*node.as_table(), place.name);
    } else if (section->entry_name && node.is_table()) {
      read_named_entries(*node.as_table(), *section, *section->entry_name);
    } else if (section->is_repeated() && !section->entry_name && node.is_array() &&
               (node.as_array()->empty() || node.is_array_of_tables())) {
      for (const toml::node& entry : *node.as_array()) read_entry(*entry.as_table(), *section);
    } else {
      draft_.report(place.label(), fmt::format("write this section as {}", section->heading()));
    }
    return true;
  }

  void read_named_entries(const toml::table& entries, const Section& section, const Setting& naming) {
    for (const toml::key* key : keys_in_order(entries)) {
      const ConfigPlace place{at_line(key->source().begin.line),
                              fmt::format("{}.{}", section.name, key->str())};
      if (const toml::table* entry = entries.get_as<toml::table>(*key)) {
        draft_.add_entry(section);
        draft_.set(section, naming, {std::string{key->str()}}, place);
        read_table(*entry, section.name, place.name);
      } else {
        draft_.report(place.label(), fmt::format("write each entry as {}", section.heading()));
      }
    }
  }

  void read_entry(const toml::table& entry, const Section& section) {
    const size_t problems_before = draft_.problems().size();
    draft_.add_entry(section);
    read_table(entry, section.name);
    // If the entry already has a problem, do not report missing keys: one that seems missing has most often
    // been misspelt or refused.
    if (draft_.problems().size() > problems_before) return;
    for (const std::string& key : section.required_keys) {
      if (entry.contains(key)) continue;
      const ConfigPlace place{at_line(entry.source().begin.line), section.name + "." + key};
      draft_.report(place.label(), fmt::format("it is missing; every {} entry needs one", section.heading()));
    }
  }

  [[nodiscard]] WrittenValue written_value(const toml::node& node) const {
    WrittenValue written{.file = document_.file};
    if (const auto* list = node.as_array()) {
      written.shape = WrittenValue::Shape::list;
      for (const toml::node& item : *list) written.items.push_back(text_of(item));
    } else if (const auto* table = node.as_table()) {
      written.shape = WrittenValue::Shape::table;
      for (const auto& [key, value] : *table)
        written.items.insert(written.items.end(), {std::string{key.str()}, text_of(value)});
    } else {
      written.text = text_of(node);
    }
    return written;
  }

  const ConfigDocument& document_;
  ConfigDraft& draft_;
};

}  // namespace

void read_document(const ConfigDocument& document, ConfigDraft& draft) {
  DocumentReader{document, draft}.read();
}

}  // namespace fanlight::config
