#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "data/query/query.h"

// A query's result as clients see it. REST and subscriptions write the same text.
namespace fanlight::data {

struct Row {
  std::string json;    // an object, with what the query includes
  std::string key;     // the key's columns as PostgreSQL prints them, joined by NUL; empty if not selected
  std::string extras;  // whatever else its cursor or ETag is made from; usually empty
  bool is_followed = false;  // on the last row of a page that looks ahead: more rows follow

  bool operator==(const Row&) const = default;
};

using RowPtr = std::shared_ptr<const Row>;

struct Page {
  QueryPtr query;
  std::vector<RowPtr> rows;
  std::optional<std::uint64_t> total;   // if the query wants it and it is missing, the count failed
  std::optional<WallTime> total_as_of;  // only when an earlier count is reused

  bool operator==(const Page&) const = default;
};

using PagePtr = std::shared_ptr<const Page>;

// Whether the columns of a result of rows_statement() still have the schema's types.
[[nodiscard]] bool fits_schema(const Query& query, const postgres::Rows& rows);

// Decodes a result of rows_statement() that fits the schema.
[[nodiscard]] std::vector<RowPtr> decode_rows(const Query& query, const postgres::Rows& rows);

// Decodes one row of a statement that casts each column to its type by name. It does not check the types and
// cannot fail, because the row may already be committed, and a migration may have given that name to a new
// type.
[[nodiscard]] Row decode_cast_row(const Query& query, const postgres::Rows& rows, int row = 0);

// The length in bytes of the JSON array of the page's rows.
[[nodiscard]] size_t size_of_rows(const Page& page);

// Appends the JSON array of the page's rows.
void append_rows(std::string& out, const Page& page);

// Appends a list's `meta` JSON object.
void append_meta(std::string& out, const Page& page);

// The ETag, including its double quotes, of the row that a single-row query returned.
[[nodiscard]] std::string etag_of(const Query& query, const Row& row);

}  // namespace fanlight::data
