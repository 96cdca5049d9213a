#pragma once

#include "data/query/query.h"
#include "drivers/postgres/statement.h"

// A Query as SQL. Equal queries give equal statements, and queries that differ only in values give equal SQL.
namespace fanlight::data {

// The fields that are read from the table, in its order.
[[nodiscard]] std::vector<const Field*> fields_to_read(const Query& query);

// The page, or the one row. Its columns are the fields to read, one for each include, and, if the query
// issues cursors, one for each sort key that is a JSON path.
[[nodiscard]] postgres::Statement rows_statement(const Query& query);

// The same for the first rows of the result, whatever the page is.
[[nodiscard]] postgres::Statement first_rows_statement(const Query& query, size_t count);

// Those of the result's rows that have one of these keys, which are written as Row::key is.
using KeyList = std::vector<std::string_view>;
[[nodiscard]] postgres::Statement rows_by_key_statement(const Query& query, const KeyList& keys,
                                                        bool is_ordered);

// Only their key columns.
[[nodiscard]] postgres::Statement keys_statement(const Query& query, const KeyList& keys, bool is_ordered);

// The key and these columns of the table's rows, whatever the query's filter is. Text is cut at `max_length`.
[[nodiscard]] postgres::Statement columns_statement(const Query& query, const KeyList& keys,
                                                    const std::vector<std::string>& columns,
                                                    size_t max_length);

// The key with which a row of the last two begins.
[[nodiscard]] std::string key_at(const Query& query, const postgres::Rows& rows, int row);

// One row of one column.
[[nodiscard]] postgres::Statement count_statement(const Query& query);

}  // namespace fanlight::data
