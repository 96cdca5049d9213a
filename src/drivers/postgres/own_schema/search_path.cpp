#include "drivers/postgres/own_schema/search_path.h"

#include <fmt/core.h>

namespace fanlight::postgres {
namespace {

// These have no backslashes, so they mean the same whatever standard_conforming_strings is. PostgreSQL
// ignores the case of a name that is not quoted.
constexpr std::string_view user_spellings = R"("[$]user"|[$][uU][sS][eE][rR])";
constexpr std::string_view own_schema_spellings = R"("fanlight"|[fF][aA][nN][lL][iI][gG][hH][tT])";

std::string stand_in_spellings() { return fmt::format(R"("[$]{}[0-9]+")", user_stand_in_prefix.substr(1)); }

std::string path_entry_pattern(std::string_view spellings) {
  return fmt::format("'(?<![^ ,\t\n])(?:{})(?=[[:space:]]*(?:,|$))'", spellings);
}

// An SQL expression for `path` with every spelling of $user, and its stand-in, replaced by "$user".
std::string with_user_restored(std::string_view path) {
  return fmt::format(R"(pg_catalog.regexp_replace({}, {}, '"$user"', 'g'))", path,
                     path_entry_pattern(fmt::format("{}|{}", user_spellings, stand_in_spellings())));
}

// Replaces our schema in `path` with "", which is a valid entry that finds nothing.
std::string without_own_schema(std::string_view path) {
  return fmt::format(R"(pg_catalog.regexp_replace({}, {}, '""', 'g'))", path,
                     path_entry_pattern(own_schema_spellings));
}

// The search path that the transaction began with. It is saved at first use, since the transaction may go on
// to take several roles, and set the path for each.
constexpr std::string_view opening_path =
    "coalesce(nullif(pg_catalog.current_setting('fanlight.opening_path', true), ''),"
    " pg_catalog.set_config('fanlight.opening_path', pg_catalog.current_setting('search_path'), true))";

}  // namespace

std::string user_entry_pattern() { return path_entry_pattern(user_spellings); }

std::string user_stand_in_pattern() { return path_entry_pattern(stand_in_spellings()); }

std::string application_path_sql() { return without_own_schema(with_user_restored(opening_path)); }

// A SECURITY DEFINER function changes what "$user" means. So where a role named fanlight exists, and may own
// such a function, "$user" is replaced by the current role's name.
std::string use_application_path_sql() {
  const std::string fixed =
      fmt::format(R"(pg_catalog.replace({}, '"$user"', case when pg_catalog.to_regrole('fanlight') is null)"
                  R"( then '"$user"' else pg_catalog.quote_ident(current_user) end))",
                  with_user_restored(opening_path));
  // Most set-ups have nothing to change, and are spared the regular expressions.
  return fmt::format(
      "case when pg_catalog.to_regrole('fanlight') is not null"
      " or pg_catalog.current_setting('search_path') ilike '%fanlight%'"
      " then pg_catalog.set_config('search_path', {}, true) end",
      without_own_schema(fixed));
}

}  // namespace fanlight::postgres
