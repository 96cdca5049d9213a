#include "protocols/rebase/edits.h"

#include <algorithm>
#include <iterator>

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

namespace fanlight::protocols::rebase {

std::optional<std::string> edits_json(const std::vector<data::RowPtr>& before,
                                      const std::vector<data::RowPtr>& after) {
  absl::flat_hash_map<const data::Row*, std::ptrdiff_t> places(before.size());
  for (const data::RowPtr& row : before) places.try_emplace(row.get(), &row - before.data());

  std::string edits = "[";
  for (auto next = after.begin(); next != after.end(); edits += ',') {
    const auto place = places.find(next->get());
    if (place == places.end()) {
      edits += (*next++)->json;
      continue;
    }
    const auto run_end = std::mismatch(next, after.end(), before.begin() + place->second, before.end()).first;
    fmt::format_to(std::back_inserter(edits), "[{},{}]", place->second, run_end - next);
    next = run_end;
  }

  size_t whole_size = 1;
  for (const data::RowPtr& row : after) whole_size += row->json.size() + 1;
  if (edits.size() >= whole_size) return std::nullopt;
  edits.back() = ']';
  return edits;
}

}  // namespace fanlight::protocols::rebase
