#pragma once

#include <string>

#include "drivers/postgres/statement.h"

namespace fanlight::postgres {

// The failure that a result reports.
[[nodiscard]] DatabaseError error_of(const pg_result* result);

// The text that may be logged for an error: its message if that quotes only names, or else its SQLSTATE and
// what that means. Messages that may quote values stay out of the log.
[[nodiscard]] std::string loggable(const DatabaseError& error);

}  // namespace fanlight::postgres
