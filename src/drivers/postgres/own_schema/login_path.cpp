#include "drivers/postgres/own_schema/login_path.h"

#include <string_view>

#include <fmt/core.h>

#include "drivers/postgres/own_schema/own_objects.h"
#include "drivers/postgres/own_schema/search_path.h"

namespace fanlight::postgres {
namespace {

// The search paths that ALTER ROLE and ALTER DATABASE have set for this database. 0 stands for all.
constexpr std::string_view stored_paths_sql = R"(
        select setrole, setdatabase, substr(setting, length('search_path=') + 1) as path
        from pg_db_role_setting, unnest(setconfig) as setting
        where starts_with(setting, 'search_path=')
          and setdatabase in (0, (select oid from pg_database where datname = current_database())))";

// A query with one row if the role exists. `path` is what its new sessions get, `inherited` what they would
// get without a setting for this role in this database, and `former` is `path` without our changes. A session
// whose own role has a path cannot see the server's, so PostgreSQL's default is assumed there.
std::string login_paths_sql() {
  return fmt::format(R"(
      with stored as ({stored})
      select oid as login, rolcanlogin, inherited, path, case when path !~ {stand_in} then path
        else regexp_replace(regexp_replace(path, ', "[$]user"$', ''), {stand_in}, '"$user"', 'g') end as former
      from pg_roles,
        lateral (select coalesce(
          (select path from stored where setrole = 0 or setrole = pg_roles.oid and setdatabase = 0
           order by setrole desc, setdatabase desc limit 1),
          (select case when exists (select from stored where pg_get_userbyid(setrole) = session_user)
                  then boot_val else reset_val end from pg_settings where name = 'search_path')) as inherited
          offset 0) as above,
        lateral (select coalesce(
          (select path from stored where setrole = pg_roles.oid and setdatabase <> 0), inherited) as path offset 0) as own
      where rolname = 'fanlight')",
                     fmt::arg("stored", stored_paths_sql), fmt::arg("stand_in", user_stand_in_pattern()));
}

// A query for the search path that the login should get. It returns no row if no change is needed.
std::string due_login_path_sql() {
  return fmt::format(R"(
    select wanted from (
      select path, regexp_replace(former, {user}, coalesce(substring(path from {stand_in}),
          concat('"{prefix}', (extract(epoch from clock_timestamp()) * 1000)::int8, '"')), 'g')
        || case when exists ({stranded}) then ', "$user"' else '' end as wanted
      from ({paths}) as paths
      where rolcanlogin and former ~ {user} and not {is_applications}
    ) as login where wanted <> path)",
                     fmt::arg("user", user_entry_pattern()), fmt::arg("stand_in", user_stand_in_pattern()),
                     fmt::arg("prefix", user_stand_in_prefix), fmt::arg("stranded", stranded_objects_sql()),
                     fmt::arg("paths", login_paths_sql()),
                     fmt::arg("is_applications", is_applications_schema_sql()));
}

// A block that gives the login the path that the query returns, if it returns a row. NULL takes the setting
// away. FROM CURRENT stores the text as it is, where SET would quote each entry anew.
std::string store_login_path(std::string_view query) {
  return fmt::format(R"(
  declare
    command text := format('alter role fanlight in database %I ', current_database());
    session_path text := current_setting('search_path');
    new_path text;
  begin
    for new_path in {} loop
      command := command || case when new_path is null then 'reset search_path' else 'set search_path from current' end;
      perform set_config('search_path', new_path, true);
      execute command;
      perform pg_catalog.set_config('search_path', session_path, true);
    end loop;
  end;)",
                     query);
}

}  // namespace

std::string is_login_path_due_sql() { return fmt::format("exists ({})", due_login_path_sql()); }

// From PostgreSQL 16, a role with CREATEROLE may alter only the roles that it administers.
std::string may_set_login_path_sql() {
  return R"(exists (
      select from pg_roles me, pg_roles login where me.rolname = current_user and login.rolname = 'fanlight'
        and (me.rolsuper or not login.rolsuper and (me.oid = login.oid or me.rolcreaterole and (
          current_setting('server_version_num')::int < 160000 or pg_has_role(login.oid, 'member with admin option'))))))";
}

std::string login_path_command_sql() {
  return fmt::format(
      "(select format('alter role fanlight in database %I set search_path = %s;', current_database(), wanted)"
      " from ({}) as due)",
      due_login_path_sql());
}

std::string is_login_path_ours_sql() {
  return fmt::format("exists (select from ({}) as paths where path <> former)", login_paths_sql());
}

// Roles belong to the whole PostgreSQL cluster, so a role fanlight that owns nothing here may be unrelated to
// this database. Open sessions are an obstacle because each keeps the search path that it began with, and no
// other session can change that.
std::string login_obstacle_sql() {
  return fmt::format(R"((
    select case
      when path = former and not {may_set} and exists (
        select from pg_shdepend, pg_database d
        where refclassid = 'pg_authid'::regclass and refobjid = login and deptype = 'o' and datname = current_database()
          and (dbid = d.oid or classid = 'pg_database'::regclass and objid = d.oid))
      then 'the schema fanlight would come first on the search path of the login fanlight, and only that login or a'
        || ' superuser can prevent it; run `fanlight setup` as one of them first'
      else (
        select 'the schema fanlight would ' || coalesce('hide ' || hidden || ' from', 'take the new tables of')
          || ' the open sessions of the login fanlight (pid '
          || pids || '); end them, or reconnect them after `fanlight setup` or `serve` has run once'
        from (select string_agg(schema || '.' || name, ', ' order by schema, name) as hidden
              from ({namesakes}) as namesakes where strpos(lower(former), lower(schema)) > 0) as names,
          (select string_agg(pid::text, ', ' order by pid) as pids from pg_stat_activity
           where usesysid = login and datname = current_database() and pid <> pg_backend_pid()
             and application_name <> 'fanlight' and (extract(epoch from backend_start) * 1000
               > substring(substring(path from {stand_in}) from '[0-9]+')::numeric) is not true) as sessions) end
    from ({paths}) as paths where rolcanlogin and former ~ {user}))",
                     fmt::arg("may_set", may_set_login_path_sql()),
                     fmt::arg("namesakes", namesakes_of_own_objects_sql()),
                     fmt::arg("stand_in", user_stand_in_pattern()), fmt::arg("paths", login_paths_sql()),
                     fmt::arg("user", user_entry_pattern()));
}

std::string set_login_path_statements() { return store_login_path(due_login_path_sql()); }

std::string restore_login_path_statements() {
  return store_login_path(fmt::format(
      "select nullif(former, inherited) from ({}) as paths where path <> former", login_paths_sql()));
}

std::string leave_own_schema_statements() {
  return fmt::format(R"(
  if current_user = 'fanlight' and not exists ({}) then
    perform set_config('search_path', regexp_replace(current_setting('search_path'), {}, '""', 'g'), false);
  end if;)",
                     stranded_objects_sql(), user_entry_pattern());
}

}  // namespace fanlight::postgres
