#pragma once

#include <string>

// Keeps our schema out of the names in the application's own sessions. For a login named fanlight, the
// "$user" on the search path would put our schema first: its queries would find our tables, and its new
// tables would be made among ours. So that login gets a search path for this database, with a stand-in for
// "$user".
//
// While the application has objects in our schema, "$user" goes last instead, so that they are still found.
namespace fanlight::postgres {

// Conditions: that the login's path is not as it should be, and that the current role may change it.
[[nodiscard]] std::string is_login_path_due_sql();
[[nodiscard]] std::string may_set_login_path_sql();

// An expression for the statement that is due, for a person to run, or NULL.
[[nodiscard]] std::string login_path_command_sql();

// A condition: that the path has our stand-in.
[[nodiscard]] std::string is_login_path_ours_sql();

// An expression for why creating our objects now would break the login's own SQL, or NULL.
[[nodiscard]] std::string login_obstacle_sql();

// PL/pgSQL blocks that do nothing if there is nothing to do.
[[nodiscard]] std::string set_login_path_statements();
[[nodiscard]] std::string restore_login_path_statements();

// Another, for a script: the session that runs it may be the application's, and go on to its own statements.
[[nodiscard]] std::string leave_own_schema_statements();

}  // namespace fanlight::postgres
