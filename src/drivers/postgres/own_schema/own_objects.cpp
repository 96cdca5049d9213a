#include "drivers/postgres/own_schema/own_objects.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "drivers/postgres/own_schema/search_path.h"

namespace fanlight::postgres {
namespace {

struct OwnRelation {
  std::string_view name;
  std::string_view telltale_column;  // an application's table of the same name is unlikely to have it
  bool is_for_triggers = false;
};

// Every relation that a migration creates must be listed here, or it counts as the application's.
constexpr auto own_relations = std::to_array<OwnRelation>({
    {"changes", "old_keys", true},
    {"lease", "log_cnt", true},
    {"revocations", "issued_before"},
    {"api_keys", "owner_uid"},
    {"idempotency_keys", "answer"},
    {"hidden_columns", "hidden_as"},
    {"channel_store", "is_the_row"},
    {"channels", "last_seq"},
    {"messages", "envelope"},
    {"channel_commits", "last_seqs"},
    {"outbox", "made_at"},
    {"recent_store", "is_the_row"},
    {"recent_channels", "lapses_at"},
    {"recent_chunks", "end_offset"},
    {"recent_commits", "newest"},
});

constexpr std::string_view own_function_signatures =
    "^((uid|roles|jwt|guard|channel_store_home|log_change_[0-9a-f]{16})[(][)]"
    "|publish[(]text, (text|json|jsonb), text[)])$";

constexpr std::string_view own_schema_comment_sql =
    "coalesce(obj_description(to_regnamespace('fanlight'), 'pg_namespace'), '')";

std::string own_relation_rows() {
  return absl::StrJoin(own_relations, ", ", [](std::string* out, const OwnRelation& each) {
    *out += fmt::format("('{}', '{}')", each.name, each.telltale_column);
  });
}

// An SQL condition: that the pg_depend row `member` is about one of our objects.
std::string is_own_member_sql() {
  return fmt::format(R"((case member.classid
        when 'pg_class'::regclass then exists (
          select from pg_class join pg_attribute on attrelid = pg_class.oid
          where pg_class.oid = member.objid and (relname::text, attname::text) in (values {}))
        when 'pg_proc'::regclass then exists (
          select from pg_proc where oid = member.objid
            and concat(proname, '(', oidvectortypes(proargtypes), ')') ~ '{}')
        else false end and {}))",
                     own_relation_rows(), own_function_signatures, is_installed_sql());
}

// Lists the schema's objects that meet `condition`. It leaves out parts of other objects that also depend on
// the schema directly: a column's sequence, and the members of an extension.
std::string schema_members_sql(std::string_view condition) {
  return fmt::format(R"(
      select member.classid, member.objid, named.type, named.identity
      from pg_depend member, pg_identify_object(member.classid, member.objid, 0) as named
      where member.refclassid = 'pg_namespace'::regclass and member.refobjid = to_regnamespace('fanlight')
        and member.deptype = 'n' and not exists (
          select from pg_depend part where (part.classid, part.objid, part.objsubid) = (member.classid, member.objid, 0)
            and (part.deptype in ('i', 'e') or part.deptype = 'a' and named.type = 'sequence'))
        and {})",
                     condition);
}

}  // namespace

std::vector<std::string> own_store_tables() {
  std::vector<std::string> names;
  for (const OwnRelation& each : own_relations)
    if (!each.is_for_triggers) names.push_back(fmt::format("fanlight.{}", each.name));
  return names;
}

bool is_own_table(std::string_view schema, std::string_view name,
                  absl::FunctionRef<bool(std::string_view)> has_column) {
  const auto* own = std::ranges::find(own_relations, name, &OwnRelation::name);
  return schema == own_schema && own != own_relations.end() && has_column(own->telltale_column);
}

std::string own_objects_sql() { return schema_members_sql(is_own_member_sql()); }

std::string stranded_objects_sql() { return schema_members_sql("not " + is_own_member_sql()); }

std::string stranded_names_sql() {
  return fmt::format("(select string_agg(identity, ', ' order by identity) from ({}) as stranded)",
                     stranded_objects_sql());
}

// Also looks for one of our functions, since a dump may have been restored without the schema's comment.
std::string is_installed_sql() {
  return fmt::format(R"(({} ~ '^Fanlight schema [1-9]' or exists (
          select from pg_proc where proname = 'channel_store_home' and pronamespace = to_regnamespace('fanlight'))))",
                     own_schema_comment_sql);
}

// A removal that cannot drop the schema marks it as version 0, so that it still counts as ours.
std::string is_applications_schema_sql() {
  return fmt::format("({} <> 'Fanlight schema 0' and not {} and exists ({}))", own_schema_comment_sql,
                     is_installed_sql(), schema_members_sql("true"));
}

std::string namesakes_of_own_objects_sql() {
  return fmt::format(R"(
      select nspname::text as schema, name::text from pg_namespace n join (
        select relnamespace, relname from pg_class where relname in (select column1::name from (values {}) as own)
        union select pronamespace, proname from pg_proc where proname in ('uid', 'roles', 'jwt', 'publish')
      ) as namesake (namespace, name) on namespace = n.oid
      where nspname <> 'fanlight' or not {})",
                     own_relation_rows(), is_installed_sql());
}

}  // namespace fanlight::postgres
