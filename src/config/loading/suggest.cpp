#include "config/loading/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "config/settings/settings.h"

namespace fanlight::config {
namespace {

// The Levenshtein distance, ignoring case.
size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(right[column - 1]);
      const size_t best = std::min({row[column] + 1, row[column - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[column], best);
    }
  }
  return row.back();
}

// Keeps the advice that came with the name nearest to the written one, if any is near.
class NearestName {
 public:
  explicit NearestName(std::string_view written) : written_{written} {}

  void consider(std::string_view name, std::string advice, bool wins_ties = false) {
    constexpr size_t always_near = 2;
    size_t distance = edit_distance(written_, name);
    const size_t limit = std::max(always_near, name.size() / 3);
    const bool is_part = written_.size() > 3 && (name.starts_with(written_) || name.ends_with(written_));
    if (distance > limit && !is_part) return;
    if (distance < distance_ || (distance == distance_ && wins_ties)) {
      distance_ = distance;
      advice_ = std::move(advice);
    }
  }

  [[nodiscard]] std::string advice() const { return advice_; }

 private:
  std::string_view written_;
  size_t distance_ = SIZE_MAX;
  std::string advice_ = "`fanlight check --reference` lists the settings";
};

}  // namespace

std::string fix_for_key(std::string_view section, std::string_view key) {
  NearestName nearest{key};
  for (const Section& home : config_sections()) {
    for (const Setting& setting : home.settings) {
      const bool is_here =
          std::ranges::count(names_in_file(home, setting), fmt::format("{}.{}", section, setting.key)) > 0;
      nearest.consider(setting.key,
                       is_here ? fmt::format("did you mean {}?", setting.key)
                       : key == setting.key
                           ? fmt::format("it belongs under {}", home.heading())
                           : fmt::format("did you mean {} under {}?", setting.key, home.heading()),
                       is_here);
    }
  }
  return nearest.advice();
}

std::string fix_for_section(std::string_view name) {
  NearestName nearest{name};
  for (const Section& section : config_sections()) {
    nearest.consider(section.name, fmt::format("did you mean {}?", section.heading()));
  }
  return nearest.advice();
}

std::string fix_for_variable(std::string_view name) {
  constexpr size_t prefix_size = std::string_view{"FANLIGHT_"}.size();
  NearestName nearest{name.substr(prefix_size)};
  nearest.consider("CONFIG", "did you mean FANLIGHT_CONFIG?");
  for (const Section& section : config_sections()) {
    for (const Setting& setting : section.settings) {
      const auto names = variable_names(section, setting);
      if (names.empty()) continue;
      const std::string advice = fmt::format("did you mean {}?", names.front());
      nearest.consider(names.front().substr(prefix_size), advice);
      nearest.consider(setting.key, advice);
    }
  }
  return nearest.advice();
}

}  // namespace fanlight::config
