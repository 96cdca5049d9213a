#pragma once

#include <string>
#include <vector>

#include <fmt/core.h>
#include <libpq-fe.h>

#include "data/schema/schema.h"
#include "drivers/postgres/statement.h"

namespace fanlight {

using TextRows = std::vector<std::vector<std::string>>;

// A result as PostgreSQL would send it. It counts as having affected as many rows as it has. Its first
// columns have the types of the collection's fields, if one is given.
inline postgres::Rows make_rows(TextRows rows, const data::Collection* collection = nullptr) {
  PGresult* result = PQmakeEmptyPGresult(nullptr, PGRES_TUPLES_OK);
  const size_t fields = collection == nullptr ? 0 : collection->fields.size();
  std::vector<PGresAttDesc> columns(rows.empty() ? fields : rows.front().size());
  for (size_t at = 0; at < columns.size() && at < fields; ++at)
    columns[at].typid = collection->fields[at].column->type.oid;
  PQsetResultAttrs(result, static_cast<int>(columns.size()), columns.data());
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < std::ssize(columns); ++column) {
      std::string& value = rows[row][column];
      PQsetvalue(result, row, column, value.data(), static_cast<int>(value.size()));
    }
  }
  // libpq has no setter for the command's status, but it hands out the result's own 64 bytes.
  *fmt::format_to(PQcmdStatus(result), "SELECT {}", rows.size()) = '\0';
  return postgres::Rows{result};
}

}  // namespace fanlight
