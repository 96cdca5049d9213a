#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/query/page.h"
#include "data/query/parse/literal.h"

// A cursor is a place in an order: the values that one row has for its sort keys.
namespace fanlight::data {

// Which part of Row::key holds a sort key's value, if any does. The values of other sort keys are in
// Row::extras.
[[nodiscard]] std::optional<size_t> key_part_of(const Query& query, const SortKey& sort_key);

// The cursor that points at this row. The query must have `issues_cursors` set.
[[nodiscard]] std::string cursor_at(const Query& query, const Row& row);

namespace parsing {

class Cursor {
 public:
  explicit Cursor(Json encoded);

  // The sort keys that were asked for by the query that issued this cursor.
  [[nodiscard]] std::vector<SortKey> order(const Collection& collection) const;
  [[nodiscard]] Filter rows_beyond(const std::vector<SortKey>& complete_order) const;

 private:
  std::string json_;
};

// The filter for the rows that sort after a row which the client gives as {"id":…,"values":{field:…}}.
[[nodiscard]] Filter rows_beyond_row(const RowSelection& selection, Json row);

}  // namespace parsing
}  // namespace fanlight::data
