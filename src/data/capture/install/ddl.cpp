#include "data/capture/install/ddl.h"

#include <array>

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "base/crypto.h"
#include "drivers/postgres/own_schema/migrations.h"

namespace fanlight::data {

// Generated columns are not streamed, and PostgreSQL 18 refuses to update a row whose identity has one.
const std::string_view publication_obstacle_sql = R"(case
        when c.relpersistence <> 'p' then 'is unlogged'
        else coalesce((
          select case
            when not (k.indimmediate and k.indisvalid) then 'has a deferrable or invalid primary key'
            when c.relreplident not in ('d', 'f') and not (c.relreplident = 'i' and k.indisreplident)
              then 'has a replica identity other than its primary key or full'
            when exists (select from pg_attribute a where a.attrelid = c.oid and a.attgenerated <> ''
                         and not a.attisdropped and (c.relreplident = 'f' or a.attnum = any(k.indkey)))
              then 'has a generated column in its replica identity'
            else '' end
          from pg_index k where k.indrelid = c.oid and k.indisprimary), 'has no primary key') end)";

const std::string_view has_publication_sql = R"(exists (select from pg_publication where pubname = 'fanlight'
      and pubinsert and pubupdate and pubdelete and pubtruncate))";

const std::string_view trigger_function_sql =
    R"((select min(f.proname) from pg_trigger join pg_proc f on f.oid = tgfoid
      where tgrelid = c.oid and tgenabled = 'A' and f.pronamespace = to_regnamespace('fanlight')
        and starts_with(f.proname, 'log_change_')
      having count(*) = 4 and count(distinct f.oid) = 1))";

namespace {

constexpr std::string_view published_tables_sql =
    "select prrelid from pg_publication_rel r join pg_publication p on p.oid = r.prpubid"
    " where p.pubname = 'fanlight'";

// PostgreSQL refuses to gather a foreign table's rows for a trigger on its ancestor.
constexpr std::string_view triggers_above_foreign_tables_sql = R"(
      with recursive above(oid) as (
        select inhparent from pg_foreign_table join pg_inherits on inhrelid = ftrelid
        union select inhparent from above join pg_inherits on inhrelid = above.oid)
      select tgrelid, tgname from above join pg_trigger on tgrelid = above.oid join pg_proc f on f.oid = tgfoid
      where f.pronamespace = to_regnamespace('fanlight') and starts_with(f.proname, 'log_change_'))";

std::string wrongly_published_sql() {
  return fmt::format("\n      select c.oid from pg_class c where c.oid in ({})\n      and {} <> ''",
                     published_tables_sql, publication_obstacle_sql);
}

// Dropping a table from the publication can fire our event trigger, which may drop the others, so each next
// table is looked up afresh.
std::string unpublish_statements(std::string_view tables_query) {
  return fmt::format(R"(
  declare target regclass; begin loop
    target := ({} limit 1);
    exit when target is null;
    execute format('alter publication fanlight drop table only %s', target);
  end loop; end;)",
                     tables_query);
}

std::string protect_statements() {
  return fmt::format(R"({}
  declare command text; begin loop
    command := (select format('drop trigger %I on %s', tgname, tgrelid::regclass) from ({}) as t limit 1);
    exit when command is null;
    execute command;
  end loop; end;)",
                     unpublish_statements(wrongly_published_sql()), triggers_above_foreign_tables_sql);
}

// The keys of a transition table, as an array of arrays. concat() prints as PostgreSQL does, where a cast
// may not.
std::string keys_of(std::string_view rows, const std::vector<std::string>& key) {
  if (key.empty()) return "null";
  const auto print = [](std::string* out, const std::string& column) {
    *out += fmt::format("case when {0} is not null then concat({0}) end", postgres::quote_identifier(column));
  };
  return fmt::format("array(select array[{}] from {} limit {})", absl::StrJoin(key, ", ", print), rows,
                     max_listed_rows + 1);
}

// A key column that was renamed or dropped resolves to the outer NULL of that name instead of failing the
// write. That costs nothing, where a check, dynamic SQL or a subtransaction would on every call.
//
// NOTIFY takes a global lock at commit, so only the first writer after a quiet spell wakes the nodes. A node
// asks for that by setting the lease to an odd value. A transaction that has notified cannot be prepared.
std::string trigger_function_body(const std::vector<std::string>& key) {
  const auto stand_in = [](std::string* out, const std::string& column) {
    *out += "null::text as " + postgres::quote_identifier(column);
  };
  const std::string insert = fmt::format(
      "insert into fanlight.changes select pg_current_xact_id(), {}.tg_relid,", trigger_function_name(key));
  return fmt::format(
      R"(
  #variable_conflict use_column
  declare fanlight_lease int8 := coalesce(pg_sequence_last_value('fanlight.lease'), 0);
  begin
    if date_part('epoch', clock_timestamp()) > fanlight_lease then
      return null;
    elsif fanlight_lease & 1 = 1 and current_setting('max_prepared_transactions') = '0' then
      perform setval('fanlight.lease', pg_sequence_last_value('fanlight.lease') & ~1), pg_notify('fanlight', '');
    end if;
    if tg_op = 'UPDATE' then
      {insert}
        {old_keys},
        {new_keys}
      {absent} where exists (select from new_rows);
    elsif tg_op = 'INSERT' then
      {insert}
        null, {new_keys}
      {absent} where exists (select from new_rows);
    elsif tg_op = 'DELETE' then
      {insert}
        {old_keys}, null
      {absent} where exists (select from old_rows);
    else
      {insert} null, null;
    end if;
    return null;
  end )",
      fmt::arg("insert", insert), fmt::arg("old_keys", keys_of("old_rows", key)),
      fmt::arg("new_keys", keys_of("new_rows", key)),
      fmt::arg("absent", fmt::format("from (select {}) as absent", absl::StrJoin(key, ", ", stand_in))));
}

}  // namespace

std::string key_output_settings(std::string_view separator) {
  return fmt::format(
      "set search_path = pg_catalog, pg_temp{0}set DateStyle = 'ISO'{0}set IntervalStyle = 'postgres'{0}"
      "set TimeZone = 'UTC'{0}set bytea_output = 'hex'{0}set extra_float_digits = 1{0}",
      separator);
}

std::string endangered_tables_sql() {
  return fmt::format("{} union all select tgrelid from ({}) as t", wrongly_published_sql(),
                     triggers_above_foreign_tables_sql);
}

std::string protect_sql() { return postgres::installation_block(protect_statements()); }

std::string install_guard_sql(bool is_optional) {
  // It runs as a superuser, so it calls nothing that a lesser role could replace. A published table cannot
  // be made unlogged, and before a command has run only its text tells which tables it may mean.
  const std::string mentioned_tables = fmt::format(
      "select oid from pg_class where oid in ({})\n"
      "      and strpos(commands, lower(replace(relname::text collate \"C\", '\"', '\"\"'))) > 0",
      published_tables_sql);
  const std::string body = fmt::format(R"(
declare commands text; begin
if tg_event = 'ddl_command_start' then
  get diagnostics commands = pg_context;
  commands := lower(concat(current_query(), ' ', commands) collate "C");
  if commands !~ '\mset\s+unlogged\M' then return; end if;{}
elsif tg_tag ~ '^(ALTER|DROP|CREATE FOREIGN)' then{}
end if;
exception when others then
  raise warning 'fanlight.guard() failed: %', sqlerrm;
end )",
                                       unpublish_statements(mentioned_tables), protect_statements());
  return postgres::installation_block(fmt::format(
      R"(
  drop event trigger if exists fanlight_guard_before;
  drop event trigger if exists fanlight_guard_after;
  drop function if exists fanlight.guard();
  create function fanlight.guard() returns event_trigger language plpgsql security definer
    set search_path = pg_catalog, pg_temp set standard_conforming_strings = on as {};{}
  create event trigger fanlight_guard_before on ddl_command_start when tag in ('ALTER TABLE')
    execute function fanlight.guard();
  create event trigger fanlight_guard_after on ddl_command_end execute function fanlight.guard();
  alter event trigger fanlight_guard_before enable always;
  alter event trigger fanlight_guard_after enable always;{})",
      postgres::dollar_quote(body), postgres::make_function_private("fanlight.guard()"),
      is_optional ? "\nexception when insufficient_privilege then\n"
                    "  raise warning 'only a superuser can install the event triggers that guard migrations';"
                  : ""));
}

std::string create_publication_sql() {
  return postgres::installation_block(fmt::format(R"(
  if not exists (select from pg_publication where pubname = 'fanlight') then
    create publication fanlight;
  elsif not {} then
    alter publication fanlight set (publish = 'insert, update, delete, truncate');
  end if;)",
                                                  has_publication_sql));
}

std::string publish_sql(std::string_view table) {
  // Without the lock, a write that is open meanwhile can leave a stream believing the table unpublished.
  return postgres::installation_block(fmt::format(
      R"(
  lock table only {table} in share row exclusive mode;
  if exists (select from pg_class c where c.oid = {literal}::regclass
      and c.oid not in ({published})
      and {obstacle} = '') then
    alter publication fanlight add table only {table};
  end if;)",
      fmt::arg("table", table), fmt::arg("literal", postgres::quote_literal(table)),
      fmt::arg("published", published_tables_sql), fmt::arg("obstacle", publication_obstacle_sql)));
}

std::string trigger_function_name(const std::vector<std::string>& key) {
  constexpr size_t hash_bytes = 8;
  const auto quoted = [](std::string* out, const std::string& column) {
    *out += postgres::quote_identifier(column);
  };
  return "log_change_" + to_hex(sha256(absl::StrJoin(key, ",", quoted)).substr(0, hash_bytes));
}

std::string create_trigger_function_sql(const std::vector<std::string>& key) {
  // The function runs as the log's owner even if a superuser installs it, since that owner could make it run
  // code of their own.
  const std::string function = fmt::format("fanlight.{}()", trigger_function_name(key));
  return postgres::installation_block(
      fmt::format(R"(
  create or replace function {function} returns trigger language plpgsql security definer
    {settings}as {body};
  execute 'alter function {function} owner to '
    || (select relowner::regrole from pg_class where oid = 'fanlight.changes'::regclass);{revoke})",
                  fmt::arg("function", function), fmt::arg("settings", key_output_settings("\n    ")),
                  fmt::arg("body", postgres::dollar_quote(trigger_function_body(key))),
                  fmt::arg("revoke", postgres::make_function_private(function))));
}

std::string add_triggers_sql(std::string_view table, const std::vector<std::string>& key) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> events{{
      {"insert", " referencing new table as new_rows"},
      {"update", " referencing old table as old_rows new table as new_rows"},
      {"delete", " referencing old table as old_rows"},
      {"truncate", ""},
  }};
  std::string statements =
      fmt::format(R"(
  if exists (select from pg_class c where c.oid = {}::regclass and {} = '{}') then
    return;
  end if;)",
                  postgres::quote_literal(table), trigger_function_sql, trigger_function_name(key));
  for (const auto& [event, transition_tables] : events) {
    statements += fmt::format(R"(
  create or replace trigger fanlight_{0} after {0} on {1}{2}
    for each statement execute function fanlight.{3}();
  alter table only {1} enable always trigger fanlight_{0};)",
                              event, table, transition_tables, trigger_function_name(key));
  }
  return postgres::installation_block(statements);
}

std::string grant_log_sql(std::string_view login) {
  return postgres::installation_block(fmt::format(R"(
  grant select, delete on fanlight.changes to {0};
  grant select, update on sequence fanlight.lease to {0};)",
                                                  login));
}

postgres::Statement removal_query() {
  return {R"(
    select command from (
      select 1, format('drop trigger if exists %I on %s', tgname, tgrelid::regclass)
      from pg_trigger join pg_proc f on f.oid = tgfoid
      where f.pronamespace = to_regnamespace('fanlight') and starts_with(f.proname, 'log_change_')
      union all values (2, 'drop publication if exists fanlight')
    ) as steps(place, command) order by place, command)"};
}

}  // namespace fanlight::data
