#include "data/capture/install/survey.h"

#include <fmt/core.h>

#include "base/json/json.h"
#include "base/text.h"
#include "data/capture/install/ddl.h"
#include "data/capture/transaction.h"
#include "drivers/postgres/own_schema/login_path.h"
#include "drivers/postgres/own_schema/migrations.h"
#include "drivers/postgres/own_schema/own_objects.h"

namespace fanlight::data {
namespace {

// A catalog row gets a new xmin whenever it is changed. This runs before every live update, so it reads the
// indexes of the catalog and nothing else.
constexpr std::string_view signature_sql = R"(concat(c.relfilenode, c.relreplident,
      array(select inhparent from pg_inherits where inhrelid = c.oid order by inhseqno),
      case when c.relhassubclass then (select nullif(sum(inhrelid::int8 + xmin::text::int8), 0)
                                       from pg_inherits where inhparent = c.oid) end,
      array(select concat(k.indexrelid, array(select attname from pg_attribute
                                              where attrelid = c.oid and attnum = any(k.indkey) order by attnum))
            from pg_index k where k.indrelid = c.oid and k.indisprimary),
      array(select xmin from pg_trigger where tgrelid = c.oid and starts_with(tgname, 'fanlight_') order by tgname),
      array(select concat(r.oid, ':', p.xmin) from pg_publication_rel r join pg_publication p on p.oid = r.prpubid
            where r.prrelid = c.oid and p.pubname = 'fanlight')))";

std::string database_facts_sql() {
  return fmt::format(
      R"(
    with memberships as (select rolname from pg_roles where pg_has_role(oid, 'usage'))
    select quote_ident(rolname), {version}, pg_is_in_recovery(), current_setting('wal_level') = 'logical',
      current_setting('synchronous_standby_names') ~* '[*]|\mfanlight\M',
      rolsuper or rolreplication or 'rds_replication' in (table memberships),
      rolsuper or 'rds_superuser' in (table memberships),
      coalesce((select pg_has_role(nspowner, 'usage') from pg_namespace where nspname = 'fanlight'), may_create),
      coalesce((select pg_has_role(pubowner, 'usage') from pg_publication where pubname = 'fanlight'), may_create),
      (select count(*) = 2 from pg_class
       where relnamespace = to_regnamespace('fanlight') and relname in ('changes', 'lease')
         and has_table_privilege(oid, 'select')
         and has_table_privilege(oid, case relname when 'changes' then 'delete' else 'update' end)),
      (select count(*) = 2 from pg_event_trigger
       where evtname in ('fanlight_guard_before', 'fanlight_guard_after') and evtenabled <> 'D'),
      {has_publication},
      exists ({endangered}), {is_path_due}, {may_set_path}, {obstacle}, {stranded},
      (select min(proname) from pg_proc
       where proname in ('pg_logical_emit_message', 'pg_current_wal_insert_lsn', 'pg_current_wal_flush_lsn')
         and pronamespace = 'pg_catalog'::regnamespace and 'bytea'::regtype <> all (proargtypes)
         and not has_function_privilege(oid, 'execute')),
      {may_count_rows}
    from pg_roles, has_database_privilege(current_database(), 'create') as may_create
    where rolname = current_user)",
      fmt::arg("may_count_rows", may_count_rows_sql), fmt::arg("version", postgres::installed_version_sql),
      fmt::arg("has_publication", has_publication_sql), fmt::arg("endangered", endangered_tables_sql()),
      fmt::arg("is_path_due", postgres::is_login_path_due_sql()),
      fmt::arg("may_set_path", postgres::may_set_login_path_sql()),
      fmt::arg("obstacle", postgres::installation_obstacle_sql()),
      fmt::arg("stranded", postgres::stranded_names_sql()));
}

// A row filter or a column list, which newer versions allow, would hide changes.
std::string families_sql() {
  return fmt::format(R"(
    with recursive within(root, oid) as (
      select root, root from unnest($1::oid[]) as root
      union select root, inhrelid from within join pg_inherits on inhparent = within.oid
    ), family(root, oid) as (
      table within
      union select root, inhparent from family join pg_inherits on inhrelid = family.oid)
    select root, c.oid, c.oid::regclass, c.relkind, (root, c.oid) in (table within),
      pg_has_role(c.relowner, 'usage'),
      exists (select from pg_publication_rel r join pg_publication p on p.oid = r.prpubid
              where r.prrelid = c.oid and p.pubname = 'fanlight'
                and to_jsonb(r) ->> 'prqual' is null and to_jsonb(r) ->> 'prattrs' is null),
      {has_statement_triggers},
      {obstacle},
      (select json_agg(a.attname order by place)
       from pg_index k, unnest(k.indkey) with ordinality as part(attnum, place), pg_attribute a
       where k.indrelid = c.oid and k.indisprimary and place <= k.indnkeyatts
         and a.attrelid = c.oid and a.attnum = part.attnum),
      {trigger_function},
      {signature}
    from family join pg_class c on c.oid = family.oid
    order by root, c.oid <> root, c.oid)",
                     fmt::arg("obstacle", publication_obstacle_sql),
                     fmt::arg("has_statement_triggers", has_statement_triggers_sql),
                     fmt::arg("trigger_function", trigger_function_sql()),
                     fmt::arg("signature", signature_sql));
}

std::vector<std::string> read_key_names(std::optional<std::string_view> json) {
  std::vector<std::string> names;
  for (const Json::Member& item : Json::trusted(json.value_or("[]")).children())
    names.push_back(item.value.as_string().value_or(""));
  return names;
}

}  // namespace

postgres::Batch SurveyTransaction::batch() {
  postgres::Batch batch = begin_capture_transaction(false);
  facts_ = batch.add({database_facts_sql(), {}, true});
  families_ = batch.add({families_sql(), {postgres::oid_array(tables_)}, true});
  return end_capture_transaction(std::move(batch));
}

CaptureSurvey SurveyTransaction::read(const postgres::BatchResult& result) const {
  const postgres::Rows& facts = result[facts_];
  CaptureSurvey survey{.login = std::string{facts.text(0, 0)},
                       .schema_version = parse_number<int>(facts.text(0, 1)).value_or(0),
                       .is_standby = facts.is_true(0, 2),
                       .has_logical_wal = facts.is_true(0, 3),
                       .would_be_synchronous = facts.is_true(0, 4),
                       .may_replicate = facts.is_true(0, 5),
                       .may_guard = facts.is_true(0, 6),
                       .may_change_schema = facts.is_true(0, 7),
                       .may_publish = facts.is_true(0, 8),
                       .may_read_log = facts.is_true(0, 9),
                       .has_guard = facts.is_true(0, 10),
                       .has_publication = facts.is_true(0, 11),
                       .has_endangered_tables = facts.is_true(0, 12),
                       .is_login_path_due = facts.is_true(0, 13),
                       .may_set_login_path = facts.is_true(0, 14),
                       .may_count_rows = facts.is_true(0, 18),
                       .forbidden_wal_function = std::string{facts.text(0, 17)},
                       .obstacle = std::string{facts.text(0, 15)},
                       .stranded_names = std::string{facts.text(0, 16)}};
  for (const postgres::Oid table : tables_) survey.families.try_emplace(table);
  const postgres::Rows& rows = result[families_];
  for (int row = 0; row < rows.size(); ++row) {
    survey.families[to_oid(rows.text(row, 0))].push_back(
        {.oid = to_oid(rows.text(row, 1)),
         .name = std::string{rows.text(row, 2)},
         .kind = rows.text(row, 3).front(),
         .is_within = rows.is_true(row, 4),
         .is_owned = rows.is_true(row, 5),
         .is_published = rows.is_true(row, 6),
         .has_statement_triggers = rows.is_true(row, 7),
         .publication_obstacle = std::string{rows.text(row, 8)},
         .key = read_key_names(rows.value(row, 9)),
         .trigger_function = std::string{rows.text(row, 10)},
         .signature = std::string{rows.text(row, 11)}});
  }
  return survey;
}

postgres::Statement signatures_query(const std::set<postgres::Oid>& relations) {
  return {fmt::format("select c.oid, {} from pg_class c where c.oid = any($1::oid[])", signature_sql),
          {postgres::oid_array(relations)},
          true};
}

std::map<postgres::Oid, std::string_view> read_signatures(const postgres::Rows& rows) {
  std::map<postgres::Oid, std::string_view> signatures;
  for (int row = 0; row < rows.size(); ++row) signatures[to_oid(rows.text(row, 0))] = rows.text(row, 1);
  return signatures;
}

}  // namespace fanlight::data
