#pragma once

#include <string>

// Parts of the first migration, as PL/pgSQL statements that can run again.
namespace fanlight::postgres {

[[nodiscard]] std::string channel_tables_sql();
[[nodiscard]] std::string identity_tables_sql();
[[nodiscard]] std::string write_tables_sql();

}  // namespace fanlight::postgres
