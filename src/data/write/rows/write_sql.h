#pragma once

#include "data/write/write.h"
#include "drivers/postgres/statement.h"

// Turns a Write into SQL statements. The rows that they return are decoded with Write::target.
namespace fanlight::data {

// Returns the row as it is afterwards, or as it was for a delete.
[[nodiscard]] postgres::Statement write_statement(const Write& write, const RowWrite& row, bool returns_row);

// Whether the write has several rows of the same form, so that one statement has the same effect as a
// statement for each row.
[[nodiscard]] bool fits_one_statement(const Write& write);

// One statement for all the rows; requires fits_one_statement(). It affects fewer rows than the write has if
// any is missing, protected or named twice. An update returns its rows in no order, so it adds each row's
// position in the request, from 1, as a last column.
[[nodiscard]] postgres::Statement bulk_statement(const Write& write, bool returns_rows);

// Deletes all the rows before any cascade runs, since a cascade from one could delete another first. Returns
// a count of deleted rows for each item.
[[nodiscard]] postgres::Statement joint_delete_statement(const Write& write);

// Selects a counter that grows with each row that this session deletes from the source's tables, unless
// track_counts is off.
[[nodiscard]] postgres::Statement deleted_rows_statement(const Source& source);

// Takes the lock that an update would, and returns the row as it is once that is held.
[[nodiscard]] postgres::Statement lock_statement(const Query& row);

// Selects the tables that the transaction has written so far, or has locked for writing, including those
// reached through cascades, triggers and views.
[[nodiscard]] postgres::Statement written_tables_statement();

}  // namespace fanlight::data
