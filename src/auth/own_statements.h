#pragma once

#include <string>

#include <fmt/core.h>

#include "config/config.h"
#include "postgres/errors.h"
#include "postgres/migrations.h"
#include "postgres/search_path.h"
#include "postgres/session.h"

// What the statements about revocations, keys, accounts and channel rules have in common.
namespace fanlight {

[[nodiscard]] inline SessionOptions identity_session_options(const DatabaseConfig& config) {
  return {.url = config.url,
          .keeps_statements = config.direct_url.empty(),
          .patience = config.statement_timeout + 5s};
}

// Goes ahead of the statements that it binds.
[[nodiscard]] inline Statement identity_settings(const DatabaseConfig& config) {
  return {
      "select pg_catalog.set_config('statement_timeout', $1, true),"
      " pg_catalog.set_config('jit', 'off', true), " +
          use_application_path_sql() + and_set_time_zone(config.time_zone),
      {std::to_string(config.statement_timeout.count())},
      true};
}

[[nodiscard]] inline bool is_missing_table(const DatabaseError& error) {
  return error.sqlstate == "42P01" || error.sqlstate == "3F000";
}

// The batch, after whatever the schema fanlight lacks is installed.
[[nodiscard]] inline Batch after_migration(Batch batch) {
  batch.insert(batch.begin(), {{"select pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true)"},
                               {migration_sql()}});
  return batch;
}

[[nodiscard]] inline std::string explain_own_table_error(const DatabaseError& error) {
  constexpr std::string_view lacks_privilege = "42501";
  if (error.sqlstate != lacks_privilege) return loggable(error);
  return fmt::format("{}; `fanlight setup --print` shows what the login needs", loggable(error));
}

}  // namespace fanlight
