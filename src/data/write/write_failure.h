#pragma once

#include "data/write/write.h"
#include "drivers/postgres/statement.h"

namespace fanlight::data {

struct WriteFailure {
  // Any but `none` means that the transaction is known to have been rolled back.
  enum class Remedy : char {
    none,
    new_schema,  // a migration may explain it
    retry,       // it lost to another transaction
    row_by_row,  // the one statement for all rows does not tell which failed, or why
    look,        // no row was found to write; a read can tell whether it is missing or only protected
  };

  DataError error;
  Remedy remedy = Remedy::none;
  std::optional<size_t> item;  // the row that it is about
};

// PostgreSQL's own words may quote rows that the caller cannot see, so none of them is passed on.
[[nodiscard]] WriteFailure describe_write_failure(const Write& write, std::optional<size_t> item,
                                                  const postgres::DatabaseError& error);

[[nodiscard]] inline DataError row_is_protected() {
  return {403, "FORBIDDEN", "the database's policies or triggers do not let you change this row"};
}

}  // namespace fanlight::data
