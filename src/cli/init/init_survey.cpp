#include "cli/init/init_survey.h"

#include <algorithm>
#include <array>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "base/json/json.h"
#include "base/text.h"
#include "cli/init/init_collections.h"
#include "config/formats/formats.h"
#include "drivers/postgres/own_schema/search_path.h"
#include "drivers/postgres/session.h"

namespace fanlight::cli {
namespace {

constexpr std::string_view application_tables_sql = R"(
  with tables as (
    select c.oid, nspname, relname, relnamespace, relkind, relowner, relrowsecurity, relforcerowsecurity,
      coalesce((select option_value::boolean from pg_options_to_table(reloptions)
                where option_name = 'security_invoker'), false) as is_invoker
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition
      and nspname !~ '^pg_' and nspname not in ('information_schema', 'fanlight')
      and not exists (select from pg_depend
                      where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')),
  access as (
    select t.oid, rolname,
      has_schema_privilege(r.oid, relnamespace, 'usage')
        and has_any_column_privilege(r.oid, t.oid, 'select') as may_read,
      relrowsecurity and (relforcerowsecurity or not pg_has_role(r.oid, relowner, 'usage')) as is_bound
    from tables t, pg_roles r
    where not rolsuper and not rolbypassrls and rolname !~ '^pg_' and pg_has_role(r.oid, 'member')))";

// One row for each role that row-level security restricts on some table. After the name, the columns say:
// whether it is the login; whether some table shows it the same rows for all users; and whether either no
// table does, or some other table tells users apart. A policy can tell users apart only if it reads a
// setting, a function of the application's or another table.
constexpr std::string_view bound_roles_sql = R"(,
  policies as (
    select polrelid, polroles, polpermissive,
      pg_get_expr(polqual, polrelid) ~ 'current_setting[(]' or exists (
        select from pg_depend where classid = p.tableoid and objid = p.oid and refobjid <> polrelid
          and refclassid in ('pg_proc'::regclass, 'pg_class'::regclass)) as is_personal
    from pg_policy p where polcmd in ('r', '*') and polqual is not null)
  select rolname, rolname = session_user, bool_or(sees_all),
    not bool_or(sees_all) or bool_or(has_personal and not sees_all)
  from access, lateral (
    select coalesce(bool_or(polpermissive and not is_personal) and not bool_or(not polpermissive and is_personal),
                    false) as sees_all, coalesce(bool_or(is_personal), false) as has_personal
    from policies where polrelid = access.oid and exists (
      select from unnest(polroles) as named where named = 0 or pg_has_role(rolname, named, 'usage'))) as verdict
  where may_read and is_bound group by rolname order by 1)";

// Without a role that can read the table, all of its columns count as granted. Counts, flags and times, as in
// token_count or password_changed_at, are no secrets, and a collection cannot do without its key.
constexpr std::string_view table_columns_sql = R"(,
  columns as (
    select attrelid, attnum, attname, is_key,
      case when may_read then has_column_privilege(rolname, attrelid, attnum, 'select') else true end as is_granted,
      not is_key and typcategory not in ('N', 'B', 'D', 'T')
        and regexp_replace(attname, '(?<=[a-z0-9])(?=[A-Z])', '_', 'g') ~* concat(
          'password|passwd|passphrase|(^|[^a-z])(pwd?|secret|token|salt|t?otp|credential|key_(hash|digest)',
          '|(api|access|private|signing|encryption)_?key|(recovery|backup|reset|verification)_?code)s?($|[^a-z])') as is_secret
    from tables t join pg_attribute on attrelid = t.oid and attnum > 0 and not attisdropped
      join pg_type on pg_type.oid = atttypid
      left join access a on a.oid = t.oid and rolname = $1,
      lateral (select exists (select from pg_constraint where conrelid = t.oid and contype = 'p'
                              and attnum = any (conkey)) as is_key) as key),
  listed as (
    select attrelid, bool_or(is_key and not is_granted) as lacks_key,
      json_agg(attname order by attnum) filter (where is_granted and not is_secret) as served,
      json_agg(attname order by attnum) filter (where is_granted and is_secret) as secrets
    from columns group by attrelid))";

// Tables that can keep their own name as a collection come first. A schema is the application's if it is on
// the search path, or its name is not one that platforms and private schemas have.
constexpr std::string_view table_verdicts_sql = R"(
  select t.oid, nspname, relname, nspname = 'public' and pg_table_is_visible(t.oid), case
    when relkind = 'v' and not is_invoker then 'it is a view, which row-level security covers only with security_invoker'
    when relkind <> 'v' and not relrowsecurity then 'row-level security is off'
    when relkind <> 'v' and not is_bound then 'the role owns it, and row-level security is not forced'
    when not coalesce(may_read, $1::text is null) then 'the role has no right to select from it'
    when lacks_key then 'the role has no right to select its primary key'
    when served is null then 'the role can select only columns that look like secrets'
    when strpos(nspname || relname, '.') > 0 then 'its name has a dot, which `table` cannot express'
    when nspname <> all ('public'::name || current_schemas(false)) and nspname ~* concat(
        '^(auth|storage|realtime|vault|extensions|net|cron|pgbouncer|pgmq|pgboss|rebase|neon_auth|graphile_worker',
        '|(_|supabase_|graphql|pgsodium|hdb_|timescaledb_).*|(.*_)?(private|internal|hidden)(_.*)?)$')
      then 'its schema looks private or like a platform''s, so its policies may not be meant for clients' end,
    served, secrets, relkind = 'v'
  from tables t left join access a on a.oid = t.oid and rolname = $1 left join listed on attrelid = t.oid
  order by nspname <> 'public', nspname, relname !~ '^[\w-]+$', relname)";

struct CatalogAnswer {
  std::string login;
  postgres::Rows rows;
};

Result<CatalogAnswer> ask_catalog(const std::string& url, std::string_view question,
                                  std::vector<postgres::Parameter> parameters = {}) {
  postgres::BatchResult result = postgres::run_and_wait(
      url, {{"select session_user, " + postgres::use_application_path_sql()},
            {fmt::format("{} {}", application_tables_sql, question), std::move(parameters)}});
  if (!result.error)
    return CatalogAnswer{std::string{result.rows.front().text(0, 0)}, std::move(result.rows.back())};
  const bool is_connected = result.error->kind == postgres::DatabaseError::Kind::statement;
  return fail(fmt::format("cannot {} the database: {}", is_connected ? "read" : "connect to",
                          escape_controls(result.error->message)));
}

struct BoundRole {
  std::string name;
  bool is_login = false;
  bool sees_a_whole_table = false;
  bool is_limited_somewhere = false;

  [[nodiscard]] bool fits() const { return !is_login && is_limited_somewhere; }
};

using BoundRoles = std::vector<BoundRole>;

BoundRoles read_bound_roles(const postgres::Rows& rows) {
  BoundRoles roles;
  roles.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row)
    roles.push_back(
        {std::string{rows.text(row, 0)}, rows.is_true(row, 1), rows.is_true(row, 2), rows.is_true(row, 3)});
  return roles;
}

// Picks the role for users. A role without a customary name is picked only if it is the only one that fits
// and it sees no whole table, since such a role may be an administrator's or the backend's. If none fits,
// proposes the customary name for a role that is still to be made.
postgres::Parameter pick_role(const BoundRoles& roles, std::string_view login) {
  constexpr std::array<std::string_view, 3> customary{customary_user_role, "authenticated", "rebase_user"};
  const auto fitting = std::ranges::count_if(roles, &BoundRole::fits);
  for (const BoundRole& role : roles) {
    if (role.fits() &&
        ((fitting == 1 && !role.sees_a_whole_table) || std::ranges::count(customary, role.name) > 0))
      return role.name;
  }
  if (fitting > 0 || login == customary_user_role ||
      std::ranges::count(roles, customary_user_role, &BoundRole::name) > 0)
    return std::nullopt;
  return std::string{customary_user_role};
}

std::string role_lines(const BoundRoles& roles, const postgres::Parameter& picked) {
  const bool has_fitting = std::ranges::any_of(roles, &BoundRole::fits);
  std::string lines;
  if (!has_fitting) {
    lines = fmt::format(
        "# No role fits yet. `fanlight setup --policy TABLE --where COLUMN=uid` prints a migration that "
        "makes\n"
        "# {}, and shows each user their own rows of that table.\n",
        picked ? "this one" : "the one that you name here");
    if (picked) lines += fmt::format("role = {}\n", toml_string(*picked));
  } else if (!picked) {
    lines = "# These fit. Choose the one that your policies have in mind for users.\n";
  }
  for (const BoundRole& role : roles) {
    if (role.fits()) {
      lines += fmt::format("{}role = {}\n", picked == role.name ? "" : "# ", toml_string(role.name));
    } else {
      lines += fmt::format("# Not {}: {}.\n", toml_string(role.name),
                           role.is_login ? "it is the login" : "its policies show every user the same rows");
    }
  }
  if (!picked && std::ranges::any_of(roles, &BoundRole::is_login))
    lines +=
        "# Replace this line. Without a role, users' queries would run as the login.\nrole = "
        "\"choose_a_role\"\n";
  return lines;
}

std::vector<std::string> names_in_json(std::optional<std::string_view> json) {
  std::vector<std::string> names;
  for (const Json::Member& item : Json::trusted(json.value_or("[]")).children())
    names.push_back(item.value.as_string().value_or(""));
  return names;
}

std::string toml_names(const std::vector<std::string>& names) {
  return absl::StrJoin(names, ", ",
                       [](std::string* out, const std::string& name) { *out += toml_string(name); });
}

bool fits_bare_key(char byte) { return absl::ascii_isalnum(byte) || byte == '_' || byte == '-'; }

std::string toml_key(const std::string& name) {
  return std::ranges::all_of(name, fits_bare_key) ? name : toml_string(name);
}

// Takes the first of `wishes` that, with its punctuation replaced, is a valid name and not taken. The last
// wish must always qualify.
std::string claim_collection_name(std::set<std::string>& taken, std::vector<std::string> wishes) {
  for (std::string& name : wishes) {
    std::ranges::replace_if(
        name, [](char byte) { return absl::ascii_isascii(byte) && !fits_bare_key(byte); }, '_');
    if (config::formats::collection_name().read({name}) && taken.insert(name).second) return name;
  }
  return wishes.back();
}

ProposedCollection propose_collection(const postgres::Rows& tables, int row, std::set<std::string>& taken) {
  const std::string table{tables.text(row, 2)};
  const std::string qualified = fmt::format("{}.{}", tables.text(row, 1), table);
  ProposedCollection proposal{.is_view = tables.is_true(row, 7),
                              .secrets = names_in_json(tables.value(row, 6)),
                              .obstacle = std::string{tables.value(row, 4).value_or("")}};
  config::CollectionConfig& config = proposal.config;
  config.name =
      claim_collection_name(taken, {table, qualified, fmt::format("table_{}", tables.text(row, 0))});
  if (config.name != table || !tables.is_true(row, 3)) config.table = qualified;
  config.columns = names_in_json(tables.value(row, 5));
  if (!proposal.is_view || !proposal.obstacle.empty()) return proposal;
  if (std::ranges::count(config.columns, "id") > 0) {
    config.key = {"id"};
  } else {
    proposal.obstacle = "it is a view, and only needs a `key`: the columns that tell its rows apart";
  }
  return proposal;
}

std::string collection_lines(const ProposedCollection& proposal) {
  const config::CollectionConfig& config = proposal.config;
  const std::string_view margin = proposal.obstacle.empty() ? "" : "# ";
  std::string lines = margin.empty() ? "\n" : fmt::format("\n# Left out: {}.\n", proposal.obstacle);
  lines += fmt::format("{}[collections.{}]\n", margin, toml_key(config.name));
  if (!config.key.empty())
    lines += fmt::format("{}key = [{}]  # a guess: no two of the view's rows may share it\n", margin,
                         toml_names(config.key));
  if (!config.table.empty()) lines += fmt::format("{}table = {}\n", margin, toml_string(config.table));
  if (!config.columns.empty()) lines += fmt::format("{}columns = [{}]\n", margin, toml_names(config.columns));
  if (!proposal.secrets.empty())
    lines += fmt::format("# Not listed, because they look like secrets: {}\n", toml_names(proposal.secrets));
  for (const config::RelationPin& pin : config.relations)
    lines += fmt::format("relations.{} = {}\n", toml_key(pin.name), toml_string(pin.text()));
  return lines;
}

}  // namespace

Result<TableListing> survey_database(const std::string& url) {
  const auto bound = ask_catalog(url, bound_roles_sql);
  if (!bound) return fail(bound.error());
  const BoundRoles roles = read_bound_roles(bound->rows);
  const postgres::Parameter role = pick_role(roles, bound->login);
  const auto verdicts = ask_catalog(url, fmt::format("{}{}", table_columns_sql, table_verdicts_sql), {role});
  if (!verdicts) return fail(verdicts.error());
  const postgres::Rows& tables = verdicts->rows;

  std::string settings = fmt::format(R"(
[database]
url = {}
# Users' queries run as this role. Row-level security must bind it.
{}
# Clients can query only the tables named here, and get the rows that the policies show them.
# They get only the columns that are listed, so one that a migration adds stays private until you add it here.
# `relations` keeps each relation's name when a migration adds a foreign key. Rename them as you like.
# To serve one that has no row-level security, whole and to every user, give it `open = true`.
)",
                                     toml_string(url), role_lines(roles, role));
  TableListing listing{.settings = std::move(settings), .role = role, .table_count = tables.size()};
  std::set<std::string> taken;
  std::vector<ProposedCollection> proposals;
  proposals.reserve(tables.size());
  for (int row = 0; row < tables.size(); ++row) proposals.push_back(propose_collection(tables, row, taken));
  if (const auto tried = try_proposals(proposals, url, role); !tried) return fail(tried.error());
  for (const ProposedCollection& proposal : proposals) {
    listing.settings += collection_lines(proposal);
    if (proposal.obstacle.empty()) listing.collections.push_back(proposal.config.name);
  }
  return listing;
}

std::string toml_string(std::string_view text) {
  return absl::StrReplaceAll(json_string(text), {{"\x7f", "\\u007f"}});
}

std::string collection_key(const std::string& table) {
  std::set<std::string> taken;
  return toml_key(claim_collection_name(taken, {table, "rows"}));
}

}  // namespace fanlight::cli
