#pragma once

#include <string>

#include "drivers/postgres/statement.h"

// Takes our objects out of the schema fanlight, by list and never by cascade.
namespace fanlight::postgres {

// One statement each. Both fail if the schema is newer, if anything of the application's needs one of our
// objects, or if the guard is installed and the role cannot drop it.
[[nodiscard]] std::string removal_check_sql();

// The schema itself goes only if that leaves it empty, and then the login fanlight gets its search path back.
[[nodiscard]] std::string drop_own_objects_sql();

// Afterwards: one row for each thing that stayed, with a sentence that says why.
[[nodiscard]] Statement leftovers_query();

}  // namespace fanlight::postgres
