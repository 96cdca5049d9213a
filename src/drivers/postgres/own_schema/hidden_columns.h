#pragma once

#include <compare>
#include <set>
#include <string>
#include <string_view>

#include "drivers/postgres/statement.h"

// The table fanlight.hidden_columns. PostgreSQL keeps no history of names, so this is how a server that has
// just started knows that a hidden column was renamed.
namespace fanlight::postgres {

inline constexpr std::string_view hidden_columns_table = "hidden_columns";

// A column that a collection's `hidden` setting has covered at some time. The oid and the number identify it
// through renames, and the two names identify it after a dump is restored.
struct HiddenColumn {
  std::string hidden_as;  // the name in the setting
  Oid table = 0;
  int number = 0;
  std::string table_name;  // quoted and qualified
  std::string name;

  std::strong_ordering operator<=>(const HiddenColumn&) const = default;
};

// The SQL that creates the table, as part of the second migration.
[[nodiscard]] std::string hidden_columns_table_sql();

// Returns a row if the table exists and the login may read it and add to it.
[[nodiscard]] Statement may_keep_hidden_columns_statement();

[[nodiscard]] Statement hidden_columns_statement();
[[nodiscard]] HiddenColumn read_hidden_column(const Rows& rows, int row);

[[nodiscard]] Batch store_hidden_columns(const std::set<HiddenColumn>& columns);

}  // namespace fanlight::postgres
