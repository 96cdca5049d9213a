#pragma once

#include <string>
#include <string_view>

// What we install in the schema `fanlight`. Its version is kept in the schema's comment, which any login can
// read, which a dump without data keeps, and which no publication of the application's has to carry.
namespace fanlight::postgres {

[[nodiscard]] int latest_schema_version();

// An SQL expression for the version that is installed, or 0. A dump that was restored without its privileges
// also gives 0. It is recognised by anybody being able to call every overload of fanlight.publish(), while at
// least one overload has no explicit grants.
inline constexpr std::string_view installed_version_sql = R"(coalesce((
    select substring(obj_description(to_regnamespace('fanlight'), 'pg_namespace')
                     from '^Fanlight schema ([0-9]{1,9})$')::int
    from pg_proc where proname = 'publish' and pronamespace = to_regnamespace('fanlight')
    having (bool_and(has_function_privilege('public', oid, 'execute')) and bool_or(proacl is null)) is not true), 0))";

inline constexpr std::string_view newer_schema_message =
    "the schema fanlight is from a newer Fanlight: upgrade this one";

// The first key of all our advisory locks: "fanl" in ASCII.
inline constexpr int advisory_lock_space = 0x66616e6c;

// PL/pgSQL statements that fail if the schema is newer.
[[nodiscard]] std::string version_check_statements();

// An SQL expression for why a first installation would harm the application, or NULL. If there is such a
// reason, the migration fails.
[[nodiscard]] std::string installation_obstacle_sql();

// One statement that sets the search path of a login named fanlight, as login_path.h describes. The migration
// does that too, where its role may.
[[nodiscard]] std::string login_path_sql();

// One statement that brings the schema up to date from any version. Several nodes may run it at once.
[[nodiscard]] std::string migration_sql();

// Each returns a PL/pgSQL block that revokes all privileges on one of our objects from everyone but its
// owner, including those that the database's default privileges gave.
[[nodiscard]] std::string make_function_private(std::string_view signature);
[[nodiscard]] std::string make_relation_private(std::string_view name);

// The text as an SQL string that needs no escapes.
[[nodiscard]] std::string dollar_quote(std::string_view text);

// One statement that runs PL/pgSQL statements while no other node changes what is installed.
[[nodiscard]] std::string installation_block(std::string_view statements);

}  // namespace fanlight::postgres
