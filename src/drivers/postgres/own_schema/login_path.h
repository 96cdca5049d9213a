#pragma once

#include <string>

// Keeps our schema off the search path of the application's own sessions. For a login named fanlight, the
// "$user" on the search path would put our schema first: its queries would find our tables, and its new
// tables would be made among ours. So that login gets its own search path for this database, in which "$user"
// is replaced by a stand-in that names no schema.
//
// While the application has objects in our schema, "$user" is also added at the end, so that they are still
// found.
namespace fanlight::postgres {

// Two SQL conditions: that the login's search path needs changing, and that the current role may change it.
[[nodiscard]] std::string is_login_path_due_sql();
[[nodiscard]] std::string may_set_login_path_sql();

// An SQL expression for the ALTER ROLE statement that a person should run, or NULL if none is needed.
[[nodiscard]] std::string login_path_command_sql();

// An SQL condition: that the login's search path contains our stand-in.
[[nodiscard]] std::string is_login_path_ours_sql();

// An expression for why creating our objects now would break the login's own SQL, or NULL.
[[nodiscard]] std::string login_obstacle_sql();

// PL/pgSQL blocks that do nothing if there is nothing to do.
[[nodiscard]] std::string set_login_path_statements();
[[nodiscard]] std::string restore_login_path_statements();

// PL/pgSQL that takes "$user" off the current session's path if its role is fanlight. It is for scripts: the
// session that runs one may be the application's, and go on to the application's own statements.
[[nodiscard]] std::string leave_own_schema_statements();

}  // namespace fanlight::postgres
