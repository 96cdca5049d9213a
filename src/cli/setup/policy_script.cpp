#include "cli/setup/policy_script.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/json/json.h"
#include "base/text.h"
#include "cli/init/init_survey.h"
#include "data/query/values/type_oids.h"
#include "drivers/postgres/own_schema/migrations.h"

namespace fanlight::cli {
namespace {

constexpr std::string_view script_outline =
    R"sql(-- Shows each user the rows of {shown_table} where {shown_conditions}.
-- {powers}
-- Run it as the table's owner. It can be run again. Then serve the table with:
--   [database]
--   role = {role_setting}
--   [collections.{collection}]
--   table = {table_setting}
-- Users get every column of their rows, unless the collection lists it in `hidden`.

-- The role that users' queries run as. Making it takes CREATEROLE; without that, have an administrator
-- run this block first.
do {role_block};{link_steps}

-- Row-level security does not bind the table's owner. Any other role that can use the table now keeps all
-- its rows outside Fanlight, by the policy {others_policy}. PostgreSQL refuses such a role COPY FROM, and
-- pg_dump without --enable-row-security. A role that gets a grant later needs a policy too.
do {security_block};

-- {policy_note}
drop policy if exists {users_policy} on {table};
create policy {users_policy} on {table} for {command} to {role} using (
  {conditions}
);
grant {rights} on {table} to {role};{sequence_grants}

-- An index for the policy, unless one begins with such a column. Writes wait while it is built, so on a
-- large table make it beforehand, with CREATE INDEX CONCURRENTLY.
do {index_block};{member_indexes})sql";

// From PostgreSQL 16, a role's creator is a member of it, but has no right to switch to it. The login may be
// unknown where a migration is tried, as in CI.
constexpr std::string_view role_outline = R"sql( begin
  if not exists (select from pg_roles where rolname = {role_text}) then
    create role {role} nologin;
  end if;
  if not exists (select from pg_roles where rolname = {login_text}) then
    raise notice 'there is no role %; grant % to the login that Fanlight uses here', {login_text}, {role_text};
  elsif not pg_has_role({login_text}, {role_text},
      case when current_setting('server_version_num')::int < 160000 then 'member' else 'set' end) then
    grant {role} to {login};
  end if;
  if not has_schema_privilege({role_text}, {schema_text}, 'usage') then
    grant usage on schema {schema} to {role};
  end if;
end )sql";

// Turns row-level security on, with a policy for the other roles that use the table. A second policy on the
// users' roles would keep their own from using the index, so those roles are left out unless they can log in.
// A group's members are not named, since the group covers them, so they can still be dropped.
constexpr std::string_view security_outline = R"sql( declare others text; begin
  if (select relrowsecurity from pg_class where oid = {table_text}::regclass) then return; end if;
  with bound as (
    select r.oid from pg_roles r, pg_class t
    where t.oid = {table_text}::regclass and r.rolname !~ '^pg_' and not (r.rolsuper or r.rolbypassrls)
      and (t.relforcerowsecurity or not pg_has_role(r.oid, t.relowner, 'usage'))
      and (has_any_column_privilege(r.oid, t.oid, 'select, insert, update')
           or has_table_privilege(r.oid, t.oid, 'delete'))
      and (r.rolcanlogin or not exists (
        select from pg_roles u where u.rolname in ({user_roles}) and pg_has_role(u.oid, r.oid, 'usage'))))
  select string_agg(oid::regrole::text, ', ') into others from bound
  where not exists (select from bound g where g.oid <> bound.oid and pg_has_role(bound.oid, g.oid, 'usage'));
  if others is not null then
    drop policy if exists {others_policy} on {table};
    create policy {others_policy} on {table} using ((select coalesce(current_setting('app.jwt', true), '') = ''));
    execute format('alter policy {others_policy} on %s to %s', {table_text}, others);
    raise notice 'outside Fanlight, these roles keep all rows: %', others;
  end if;
  alter table {table} enable row level security;
end )sql";

constexpr std::string_view index_outline = R"sql( begin
  if not exists (
    select from pg_index i
    join pg_attribute a on a.attrelid = i.indrelid and a.attnum = i.indkey[0] and a.attcollation = i.indcollation[0]
    join pg_class c on c.oid = i.indexrelid join pg_am m on m.oid = c.relam
    where i.indrelid = {table_text}::regclass and a.attname in ({column_texts})
      and i.indisvalid and i.indpred is null and m.amname in ('btree', 'hash')
  ) then
    create index on {table} ({columns});
  end if;
end )sql";

constexpr std::string_view groups_outline = R"sql(

-- The user's groups. It reads {shown_members} as its owner, so users need no right to that table, and its own
-- policy can call this too. Whoever can add a row there can join any group: do not let users write their own.
create or replace function {function}() returns setof {type}
  language sql stable security definer set search_path = pg_catalog, pg_temp
  as {body};
revoke all on function {function}() from public;
grant execute on function {function}() to {role};)sql";

constexpr std::string_view parent_outline = R"sql(

-- The policies of {shown_parent} decide, so it must have them first.
do {block};)sql";

constexpr std::string_view parent_check_outline = R"sql( begin
  if not (select relrowsecurity from pg_class where oid = {parent_text}::regclass) then
    raise exception '% has no row-level security; run its migration first', {parent_text};
  end if;
end )sql";

template <class Items, class Show>
std::string joined(const Items& items, std::string_view separator, Show show) {
  std::string text;
  for (const auto& item : items) text.append(text.empty() ? "" : separator).append(show(item));
  return text;
}

// The value is cast and never the column, so that an index serves. Text that is no such value gives NULL, and
// so no rows, where a bare cast would give an error. Each number has one spelling, so 07 is not user 7.
std::string as_value_of(const data::ColumnType& type, std::string_view text) {
  if (type.kind == data::ColumnType::Kind::uuid)
    return fmt::format("substring({}, '(?i)^[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}$')::uuid",
                       text);
  if (type.kind == data::ColumnType::Kind::integer) {
    return fmt::format("case when abs({0}::numeric) <= {1} then {0}::bigint end",
                       fmt::format("substring({}, '^(?:0|-?[1-9][0-9]{{0,18}})$')", text), INT64_MAX);
  }
  const bool needs_cast = type.oid != data::type_oids::text && type.oid != data::type_oids::varchar;
  return fmt::format("nullif({}, ''){}", text, needs_cast ? "::" + type.sql_name : "");
}

// Policies that go by the same memberships share one function. The digest keeps others' names apart.
std::string groups_function(const PolicyScript& script, const PolicyScript::Link& link) {
  constexpr size_t longest_stem = 40;
  const std::string& stem = link.table->name.name;
  const std::string digest = to_hex(sha256(json_string(link.table->sql_name) +
                                           json_string(link.column->name) + json_string(link.user->name)));
  return data::QualifiedName{
      script.table->name.schema,
      fmt::format("fanlight_{}_{}", stem.size() > longest_stem ? "groups" : stem, digest.substr(0, 8))}
      .sql();
}

// As subqueries, the values are worked out once for a statement and not for each row. PostgREST, which may
// serve the same role, sets only request.jwt.claims. All visitors have the id "anonymous", which owns
// nothing.
std::string identity_condition_sql(const PolicyScript::Condition& condition) {
  const data::Column& column = *condition.column;
  const std::string name = postgres::quote_identifier(column.name);
  constexpr std::string_view request_claims = "nullif(current_setting('request.jwt.claims', true), '')";
  if (condition.claim_path.empty() || condition.claim_path == std::vector<std::string>{"sub"}) {
    const std::string uid = fmt::format(
        "nullif(coalesce(nullif(current_setting('app.uid', true), ''),\n    {}::jsonb ->> 'sub'), "
        "'anonymous')",
        request_claims);
    return fmt::format("{} = (select {})", name, as_value_of(column.type, uid));
  }
  return fmt::format(
      "{} = any (array(\n    select {}\n"
      "    from jsonb_path_query(coalesce(nullif(current_setting('app.jwt', true), ''),\n"
      "      {})::jsonb, {}) as fanlight_claim))",
      name, as_value_of(column.type, "fanlight_claim #>> '{}'"), request_claims,
      postgres::quote_literal(fmt::format("$.{}[*]", joined(condition.claim_path, ".", json_string))));
}

std::string condition_sql(const PolicyScript& script, const PolicyScript::Condition& condition) {
  if (!condition.link) return identity_condition_sql(condition);
  const PolicyScript::Link& link = *condition.link;
  const std::string name = postgres::quote_identifier(condition.column->name);
  if (link.user != nullptr)
    return fmt::format("{} = any (array(select {}()))", name, groups_function(script, link));
  return fmt::format("exists (select from {} as fanlight_parent where fanlight_parent.{} = {}.{})",
                     link.table->sql_name, postgres::quote_identifier(link.column->name),
                     script.table->sql_name, name);
}

// What the policy needs of the table that a condition leads to.
std::string link_step(const PolicyScript& script, const PolicyScript::Condition& condition) {
  if (!condition.link) return "";
  const PolicyScript::Link& link = *condition.link;
  const std::string shown = escape_controls(link.table->name.name);
  if (link.user == nullptr) {
    const std::string check = fmt::format(
        parent_check_outline, fmt::arg("parent_text", postgres::quote_literal(link.table->sql_name)));
    return fmt::format(parent_outline, fmt::arg("shown_parent", shown),
                       fmt::arg("block", postgres::dollar_quote(check)));
  }
  const std::string body =
      fmt::format(" select {} from {}\n  where {} ", postgres::quote_identifier(link.column->name),
                  link.table->sql_name, identity_condition_sql({link.user}));
  return fmt::format(
      groups_outline, fmt::arg("shown_members", shown), fmt::arg("function", groups_function(script, link)),
      fmt::arg("type", link.column->type.sql_name), fmt::arg("body", postgres::dollar_quote(body)),
      fmt::arg("role", postgres::quote_identifier(script.role)));
}

std::string condition_in_words(const PolicyScript::Condition& condition) {
  if (const auto& link = condition.link) {
    const std::string& table = link->table->name.name;
    if (link->user == nullptr)
      return fmt::format("{} leads to a row that they see of {}", condition.column->name, table);
    return fmt::format("{} is one of theirs in {}.{}", condition.column->name, table, link->column->name);
  }
  if (condition.claim_path.empty()) return condition.column->name + " is their id";
  return fmt::format("{} is in their claim {}", condition.column->name, fmt::join(condition.claim_path, "."));
}

std::string policy_note(const PolicyScript& script) {
  std::string note = "An id or a claim that does not fit its column's type matches no row.";
  if (std::ranges::any_of(script.conditions, [](const auto& each) { return !each.claim_path.empty(); }))
    note += "\n-- A claim may be one value or a list. It must be one that users cannot set themselves.";
  return note;
}

std::string role_block(const PolicyScript& script) {
  const std::string& schema = script.table->name.schema;
  return postgres::dollar_quote(fmt::format(role_outline,
                                            fmt::arg("role", postgres::quote_identifier(script.role)),
                                            fmt::arg("role_text", postgres::quote_literal(script.role)),
                                            fmt::arg("login", postgres::quote_identifier(script.login)),
                                            fmt::arg("login_text", postgres::quote_literal(script.login)),
                                            fmt::arg("schema", postgres::quote_identifier(schema)),
                                            fmt::arg("schema_text", postgres::quote_literal(schema))));
}

std::string security_block(const PolicyScript& script) {
  const std::string& table = script.table->sql_name;
  return postgres::dollar_quote(fmt::format(
      security_outline, fmt::arg("table", table), fmt::arg("table_text", postgres::quote_literal(table)),
      fmt::arg("others_policy", others_policy_name),
      fmt::arg("user_roles", joined(script.user_roles, ", ", postgres::quote_literal))));
}

std::string index_block(const std::string& table, const std::vector<PolicyScript::Condition>& conditions) {
  const auto columns = [&conditions](std::string (*quote)(std::string_view)) {
    return joined(conditions, ", ", [quote](const auto& each) { return quote(each.column->name); });
  };
  return postgres::dollar_quote(fmt::format(index_outline, fmt::arg("table", table),
                                            fmt::arg("table_text", postgres::quote_literal(table)),
                                            fmt::arg("columns", columns(postgres::quote_identifier)),
                                            fmt::arg("column_texts", columns(postgres::quote_literal))));
}

std::string member_index(const PolicyScript::Condition& condition) {
  if (!condition.link || condition.link->user == nullptr) return "";
  return fmt::format("\ndo {};", index_block(condition.link->table->sql_name, {{condition.link->user}}));
}

}  // namespace

std::string write_policy_script(const PolicyScript& script) {
  const data::Table& table = *script.table;
  const std::string role = postgres::quote_identifier(script.role);
  const std::string plain_name = fmt::format("{}.{}", table.name.schema, table.name.name);
  const bool writes = script.allows_writes;
  const std::string sequence_grants = joined(script.sequences, "", [&role](const std::string& sequence) {
    return fmt::format("\ngrant usage on sequence {} to {};", sequence, role);
  });
  return fmt::format(
      script_outline, fmt::arg("shown_table", escape_controls(plain_name)),
      fmt::arg("shown_conditions", escape_controls(joined(script.conditions, " and ", condition_in_words))),
      fmt::arg(
          "powers",
          writes ? "They can also add and delete such rows, and change any of their columns while the row "
                   "stays theirs."
                 : "They can only read. `fanlight setup --policy … --write` lets them write those rows too."),
      fmt::arg("role_setting", toml_string(script.role)),
      fmt::arg("collection", collection_key(table.name.name)),
      fmt::arg("table_setting", toml_string(plain_name)), fmt::arg("role_block", role_block(script)),
      fmt::arg("others_policy", others_policy_name), fmt::arg("security_block", security_block(script)),
      fmt::arg("policy_note", policy_note(script)), fmt::arg("users_policy", users_policy_name),
      fmt::arg("table", table.sql_name), fmt::arg("command", writes ? "all" : "select"),
      fmt::arg("role", role),
      fmt::arg("conditions", joined(script.conditions, "\n  and ",
                                    [&](const auto& each) { return condition_sql(script, each); })),
      fmt::arg("link_steps",
               joined(script.conditions, "", [&](const auto& each) { return link_step(script, each); })),
      fmt::arg("member_indexes", joined(script.conditions, "", member_index)),
      fmt::arg("rights", writes ? "select, insert, update, delete" : "select"),
      fmt::arg("sequence_grants", writes ? sequence_grants : ""),
      fmt::arg("index_block", index_block(table.sql_name, script.conditions)));
}

}  // namespace fanlight::cli
