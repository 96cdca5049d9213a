#pragma once

#include "data/write/write.h"
#include "drivers/postgres/statement.h"

// A Write as SQL. The rows that these return are decoded as the write's target.
namespace fanlight::data {

// Returns the row as it is afterwards, or as it was for a delete.
[[nodiscard]] postgres::Statement write_statement(const Write& write, const RowWrite& row, bool returns_row);

// Whether it has several rows of one form, which one statement writes as one for each would.
[[nodiscard]] bool fits_one_statement(const Write& write);

// For a write that fits. It affects fewer rows than there are if any is missing, protected or named twice.
// Rows that it returns are in no order if it is an update, which adds their place from 1 as a last column.
[[nodiscard]] postgres::Statement bulk_statement(const Write& write, bool returns_rows);

// Deletes all the rows before any cascade runs, which could take one of them along. Yields a count for each.
[[nodiscard]] postgres::Statement joint_delete_statement(const Write& write);

// A count that grows by each row that this session deletes from the source's tables, unless track_counts is
// off.
[[nodiscard]] postgres::Statement deleted_rows_statement(const Source& source);

// Takes the lock that an update would, and returns the row as it is once that is held.
[[nodiscard]] postgres::Statement lock_statement(const Query& row);

// The tables that the transaction has written so far, or was ready to: by cascades, triggers and views too.
[[nodiscard]] postgres::Statement written_tables_statement();

}  // namespace fanlight::data
