#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "data/live/subscriptions/interner.h"
#include "data/query/page.h"

namespace fanlight::data {

// The first rows of a result, in order and with none missing: those before the page, the page, and a few
// beyond it, so that a row can leave the page without a read.
struct Window {
  std::vector<RowPtr> rows;
  bool is_complete = false;  // the result has no other row

  bool operator==(const Window&) const = default;
};

using WindowPtr = std::shared_ptr<const Window>;

// Stores each row, window and page once, however many principals were given it.
class RowStore {
 public:
  void intern(std::vector<RowPtr>& rows);
  [[nodiscard]] WindowPtr intern(Window window);
  [[nodiscard]] PagePtr intern(Page page);

 private:
  Interner<Row> rows_;
  Interner<Window> windows_;
  Interner<Page> pages_;
};

// Builds the new window after some rows changed. `kept` holds the old window's unchanged rows, `entering` the
// changed rows that are in the result now, and `order` the keys of both as PostgreSQL sorted them. Returns
// nullopt if `order` does not agree with those rows.
[[nodiscard]] std::optional<Window> merge_rows(const Window& kept, const std::vector<RowPtr>& entering,
                                               const std::vector<std::string>& order, size_t capacity);

}  // namespace fanlight::data
