#include "cli/setup/policy.h"

#include <algorithm>
#include <iostream>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "cli/catalog_reading.h"
#include "cli/init/init_survey.h"
#include "cli/output.h"
#include "cli/setup/policy_script.h"
#include "data/query/values/type_oids.h"
#include "data/schema/access.h"
#include "data/schema/build.h"
#include "drivers/postgres/own_schema/search_path.h"

namespace fanlight::cli {
namespace {

// Lists the table's other policies that would apply to the role, or that turning row-level security on would
// activate.
constexpr std::string_view rival_policies_sql = R"(
  select string_agg(quote_ident(polname), ', ' order by polname)
  from pg_policy join pg_class c on c.oid = polrelid
  where polrelid = $1 and polname not in ($3, $4) and (not relrowsecurity or polpermissive and exists (
    select from unnest(polroles) as named
    where named = 0 or pg_has_role((select oid from pg_roles where rolname = $2), named, 'usage'))))";

constexpr std::string_view default_sequences_sql = R"(
  select distinct format('%I.%I', nspname, relname)
  from pg_attrdef a
  join pg_depend on classid = 'pg_attrdef'::regclass and objid = a.oid and refclassid = 'pg_class'::regclass
  join pg_class s on s.oid = refobjid and relkind = 'S'
  join pg_namespace n on n.oid = relnamespace
  where adrelid = $1 order by 1)";

constexpr std::string_view namesakes_sql = R"(
  select string_agg(nspname || '.' || relname, ' or ' order by nspname, relname)
  from pg_class join pg_namespace n on n.oid = relnamespace
  where relkind in ('r', 'p') and nspname <> 'fanlight'
    and lower(relname) = lower(regexp_replace($1, '^[^.]*[.]', '')))";

// Names are taken as the catalog spells them, but people who know SQL will quote them.
std::string unquoted(const std::string& name) { return absl::StrReplaceAll(name, {{"\"", ""}}); }

auto policy_refusal(std::string_view reason) { return fail(escape_controls(reason)); }

Result<const data::Table*> find_policy_table(const config::DatabaseConfig& config,
                                             const data::Catalog& catalog, const std::string& name) {
  auto found = catalog.named_tables.find(name);
  if (found == catalog.named_tables.end()) found = catalog.named_tables.find(unquoted(name));
  if (found == catalog.named_tables.end()) {
    const postgres::BatchResult near =
        postgres::run_and_wait(config.unpooled_url(), {{std::string{namesakes_sql}, {unquoted(name)}}});
    const std::string_view namesakes = near.error ? "" : near.rows.front().text(0, 0);
    return policy_refusal(fmt::format(
        "the login {} finds no table {}; {}", catalog.login, name,
        namesakes.empty() ? "write NAME or SCHEMA.NAME" : fmt::format("did you mean {}?", namesakes)));
  }
  const data::Table& table = catalog.tables.at(found->second);
  if (table.name.schema == postgres::own_schema)
    return policy_refusal(table.sql_name + " is in Fanlight's own schema, from which nothing is served");
  if (table.is_partition)
    return policy_refusal(table.sql_name + " is a partition; name the table that it belongs to");
  if (table.kind != data::Table::Kind::ordinary && table.kind != data::Table::Kind::partitioned)
    return policy_refusal(
        table.sql_name +
        " is not an ordinary table, so it cannot have a policy; a view goes by those of its tables");
  return &table;
}

Result<const data::Column*> find_policy_column(const data::Table& table, const std::string& name) {
  auto found = std::ranges::find(table.columns, name, &data::Column::name);
  if (found == table.columns.end())
    found = std::ranges::find(table.columns, unquoted(name), &data::Column::name);
  if (found == table.columns.end()) {
    return policy_refusal(
        fmt::format("{} has no column {}; it has {}", table.sql_name, name,
                    absl::StrJoin(table.columns, ", ",
                                  [](std::string* out, const data::Column& each) { *out += each.name; })));
  }
  using enum data::ColumnType::Kind;
  const data::ColumnType& type = found->type;
  // A cast to `name` would cut a long id short.
  if (type.kind == integer || type.kind == uuid || (type.kind == text && type.oid != data::type_oids::name))
    return &*found;
  return policy_refusal(
      fmt::format("the column {} has the type {}, and --where takes text, a uuid or an integer", name,
                  unquoted(type.sql_name)));
}

Result<void> check_policy_role(const data::Catalog& catalog, const data::Table& table,
                               const std::string& name) {
  if (const auto obstacle = data::obstacle_to_binding(catalog, name))
    return policy_refusal(fmt::format("database.role is {}: {}", name, obstacle->detail));
  const data::Role* role = data::find_database_role(catalog, name);
  if (role == nullptr || table.forces_row_security || !role->has_rights_of.contains(table.owner)) return {};
  return policy_refusal(
      fmt::format("the role {} has the rights of the owner of {}, whom policies do not bind; "
                  "set database.role to a new name, and the migration creates that role",
                  name, table.sql_name));
}

Result<void> add_conditions(PolicyScript& script, const PolicyRequest& request,
                            const config::AuthConfig& auth) {
  for (const RowCondition& condition : request.conditions) {
    const auto column = find_policy_column(*script.table, condition.column);
    if (!column) return fail(column.error());
    if (std::ranges::count(script.conditions, *column, &PolicyScript::Condition::column) > 0)
      return policy_refusal(
          fmt::format("--where names {} twice, and all conditions must hold at once", condition.column));
    const std::string claim = condition.claim_path.empty() ? "sub" : condition.claim_path.front();
    if (claim != "sub" && claim != "roles" && !auth.claims.empty() &&
        std::ranges::count(auth.claims, claim) == 0)
      return policy_refusal(
          fmt::format("the claim {} would not reach the policy; add it to auth.claims", claim));
    script.conditions.push_back({*column, condition.claim_path});
  }
  // Put conditions on the user's id first. Changes are routed by the first condition, and one user has fewer
  // rows than all who share a claim.
  std::ranges::stable_partition(script.conditions, [](const auto& each) { return each.claim_path.empty(); });
  return {};
}

Result<void> add_surroundings(PolicyScript& script, const config::DatabaseConfig& config) {
  const std::string oid = std::to_string(script.table->oid);
  const postgres::BatchResult result = postgres::run_and_wait(
      config.unpooled_url(),
      {{std::string{rival_policies_sql},
        {oid, script.role, std::string{users_policy_name}, std::string{others_policy_name}}},
       {std::string{default_sequences_sql}, {oid}}});
  if (result.error) return database_failure(result.error->message);
  if (const auto rivals = result.rows.front().value(0, 0)) {
    return policy_refusal(
        fmt::format("{} already has policies ({}), which would count beside a new one and could give "
                    "users more than --where says; change those instead, or drop them first",
                    script.table->sql_name, *rivals));
  }
  const postgres::Rows& sequences = result.rows.back();
  for (int row = 0; row < sequences.size(); ++row) script.sequences.emplace_back(sequences.text(row, 0));
  return {};
}

}  // namespace

Result<RowCondition> RowCondition::parse(std::string_view text) {
  constexpr std::string_view by_id = "=uid";
  constexpr std::string_view by_claim = "=claim:";
  const size_t mark = text.find(by_claim);
  RowCondition condition;
  if (mark != std::string_view::npos) {
    condition.column = text.substr(0, mark);
    // Some providers name claims by URLs, so a path with a slash is not split at its dots.
    const std::string_view path = text.substr(mark + by_claim.size());
    for (const std::string_view step :
         path.find('/') == std::string_view::npos ? split(path, '.') : std::vector{path})
      condition.claim_path.emplace_back(step);
  } else if (text.ends_with(by_id)) {
    condition.column = text.substr(0, text.size() - by_id.size());
  }
  if (condition.column.empty() || std::ranges::count(condition.claim_path, "") > 0 || !is_valid_utf8(text))
    return fail("it must be COLUMN=uid or COLUMN=claim:PATH, as in owner_id=uid or team_id=claim:org.id");
  return condition;
}

Result<void> run_policy(const config::Config& config, const PolicyRequest& request) {
  const config::DatabaseConfig& database = config.database;
  if (database.url.empty())
    return fail("database.url is not set, so there is no table to write a policy for");
  PolicyScript script{.role = database.role.empty() ? std::string{customary_user_role} : database.role,
                      .user_roles = data::catalog_request(config).roles,
                      .allows_writes = request.allows_writes};
  script.user_roles.insert(script.role);
  const auto catalog =
      read_catalog_and_wait(database, {{request.table, unquoted(request.table)}, script.user_roles});
  if (!catalog) return fail(catalog.error());
  script.login = catalog->login;
  return find_policy_table(database, *catalog, request.table)
      .and_then([&](const data::Table* table) {
        script.table = table;
        return check_policy_role(*catalog, *table, script.role);
      })
      .and_then([&] { return add_conditions(script, request, config.auth); })
      .and_then([&] { return add_surroundings(script, database); })
      .and_then([&] {
        if (database.role.empty())
          std::cerr << "add role = \"" << script.role
                    << "\" under [database], so that users' queries run as it\n";
        return print_line(write_policy_script(script));
      });
}

}  // namespace fanlight::cli
