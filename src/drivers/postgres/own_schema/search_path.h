#pragma once

#include <string>
#include <string_view>

// Keeps the application's unqualified names from resolving to our schema, in our own sessions. PostgreSQL's
// default search path begins with "$user", which is our schema for a role named fanlight. login_path.h does
// the same for the application's sessions.
namespace fanlight::postgres {

inline constexpr std::string_view own_schema = "fanlight";

// The start of the name that replaces "$user" on the search path of the login fanlight. The time of the
// change follows, in milliseconds. No schema has such a name, so PostgreSQL skips it.
inline constexpr std::string_view user_stand_in_prefix = "$user_off_for_fanlight_";

// SQL patterns for regexp_replace() that match one whole entry of a search path.
[[nodiscard]] std::string user_entry_pattern();
[[nodiscard]] std::string user_stand_in_pattern();

// An SQL expression for the search path that the login had before we changed it, without any entry that names
// our schema. It may still contain "$user", and code that resolves that must skip our schema too.
[[nodiscard]] std::string application_path_sql();

// An SQL expression that sets that path until the transaction ends. It must follow each change of role.
[[nodiscard]] std::string use_application_path_sql();

}  // namespace fanlight::postgres
