#pragma once

#include <string>

#include "drivers/postgres/statement.h"

// Removes our objects from the schema fanlight. Each is dropped by name, and never with CASCADE.
namespace fanlight::postgres {

// This and drop_own_objects_sql() each return one statement. Both fail if the schema is newer, if anything of
// the application's needs one of our objects, or if the fanlight_guard_* event triggers are installed and the
// role cannot drop them.
[[nodiscard]] std::string removal_check_sql();

// Drops our objects, and the schema too if it is then empty. Once the schema is gone, the login fanlight gets
// its search path back.
[[nodiscard]] std::string drop_own_objects_sql();

// A query to run after the removal. It returns a sentence for each thing that stayed, saying why.
[[nodiscard]] Statement leftovers_query();

}  // namespace fanlight::postgres
