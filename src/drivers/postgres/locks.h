#pragma once

#include <string_view>

namespace fanlight::postgres {

// An SQL array of the application's tables, views and indexes that this transaction has used so far.
inline constexpr std::string_view locked_relations_sql =
    "array(select relation from pg_catalog.pg_locks where pid = pg_catalog.pg_backend_pid()"
    " and locktype = 'relation' and relation >= 16384)";

}  // namespace fanlight::postgres
