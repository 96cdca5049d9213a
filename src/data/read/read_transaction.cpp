#include "data/read/read_transaction.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/crypto.h"
#include "data/catalog/catalog_sql.h"

namespace fanlight::data {
namespace {

// An SQL expression for the catalog row versions of the sources' tables and views, as the transaction's
// snapshot sees them. They are compared after the commit, because a table that was rewritten or truncated
// since the snapshot was taken looks empty in that snapshot.
std::string table_versions(const std::vector<const Source*>& sources) {
  std::set<postgres::Oid> relations;
  for (const Source* source : sources) {
    relations.insert(source->stored_in.begin(), source->stored_in.end());
    relations.insert(source->reach.views.begin(), source->reach.views.end());
  }
  return fmt::format("array(select xmin from pg_catalog.pg_class where oid {})", is_one_of(relations));
}

size_t tables_in_plan(const Query& query) {
  size_t count = query.collection->source->stored_in.size();
  for (const Source* source : query.other_sources) count += source->stored_in.size();
  return count;
}

}  // namespace

std::string rules_are_current(const std::vector<const Source*>& sources) {
  std::string check = "true";
  for (const Source* source : sources) check += " and " + source->rules_guard;
  return check;
}

std::string security_check(const std::vector<const Source*>& sources, const identity::SqlIdentity* identity,
                           std::string check) {
  for (const Source* source : sources) {
    if (identity != nullptr && !source->guard.empty()) check += " and " + source->guard;
    if (identity != nullptr && identity->stands_for_all)
      check += " and " + source->facts_by_role.at(identity->role).alike_guard;
  }
  return fmt::format("(case when {} then '1' else 'row-level security has changed' end)::pg_catalog.int4",
                     check);
}

// Appends the role as an SQL comment, so that each role gets its own prepared statement. Before its releases
// of November 2024, PostgreSQL could reuse a plan with one role's policies for another role.
postgres::Statement planned_for(const identity::SqlIdentity& identity, const Query& query,
                                postgres::Statement statement) {
  statement.tables = tables_in_plan(query);
  statement.sql += " -- " + to_hex(identity.role);
  return statement;
}

std::vector<const Source*> sources_of(const Query& query) {
  std::vector<const Source*> sources{query.collection->source};
  sources.insert(sources.end(), query.other_sources.begin(), query.other_sources.end());
  return sources;
}

ReadTransaction::ReadTransaction(const Options& options)
    // Waiting longer for a lock, while holding others, could make a migration lose a deadlock.
    : settings_{
          fmt::format("select pg_catalog.num_nulls(pg_catalog.set_config('statement_timeout', $1, true),"
                      " pg_catalog.set_config('plan_cache_mode', $2, true),"
                      " pg_catalog.set_config('lock_timeout', '150ms', true), {}{})",
                      row_settings, postgres::and_set_time_zone(options.time_zone)),
          {fmt::to_string(options.timeout.count()),
           options.uses_generic_plans ? "force_generic_plan" : "auto"},
          true} {
  batch_.add({"begin isolation level repeatable read read only", {}, true});
  if (!options.snapshot.empty())
    snapshot_import_ = batch_.add({"set transaction snapshot " + postgres::quote_literal(options.snapshot)});
}

void ReadTransaction::note(const Source& source) {
  if (std::ranges::count(sources_, &source) == 0) sources_.push_back(&source);
}

postgres::StatementHandle ReadTransaction::read(const identity::SqlIdentity& identity, const Query& query,
                                                postgres::Statement statement) {
  bool is_leaky = false;
  for (const Source* source : sources_of(query)) {
    note(*source);
    is_leaky |= !source->reach.leaky_functions.empty();
  }
  const bool is_first_read = identity_ == nullptr;
  const bool is_new_identity = std::exchange(identity_, &identity) != &identity;
  may_have_leftovers_ |= is_new_identity;
  has_run_leaky_code_ |= is_leaky;
  const bool must_clean = has_run_leaky_code_ && std::exchange(may_have_leftovers_, false);
  if (must_clean) {
    batch_.add({"discard plans", {}, true});
    batch_.add({"reset all", {}, true});
  }
  if (is_new_identity || must_clean)
    batch_.add(identity::assume(identity, is_first_read || must_clean ? identity::PathSetting::needed
                                                                      : identity::PathSetting::in_place));
  if (!opening_) {
    opening_ = batch_.add(settings_);
  } else if (must_clean) {
    batch_.add(settings_);
  }
  return batch_.add(planned_for(identity, query, std::move(statement)));
}

void ReadTransaction::stop_if_older_than(Duration age) {
  batch_.add(
      {"select (case when pg_catalog.clock_timestamp() < pg_catalog.now() + $1::pg_catalog.interval"
       " then '1' else 'the transaction is taking too long' end)::pg_catalog.int4",
       {fmt::format("{} ms", age.count())},
       true});
}

postgres::StatementHandle ReadTransaction::look(const Query& query, postgres::Statement statement) {
  if (!opening_) {
    batch_.add({"set local row_security = off", {}, true});
    opening_ = batch_.add(settings_);
  }
  for (const Source* source : sources_of(query)) note(*source);
  statement.tables = tables_in_plan(query);
  return batch_.add(std::move(statement));
}

// Security is checked after the reads, whose locks keep a migration from coming between the reads and the
// check. It is also checked before them, because a role's privileges can change without a lock, and a plan
// made while the role bypassed policies outlives that privilege. A session discards its plans after any
// failure.
//
// PostgreSQL applies the newest policies, columns and functions even to an older snapshot's rows, a mix that
// can show a row that was never visible. So the rules must match the Schema both in the snapshot and after
// the commit.
postgres::Batch ReadTransaction::finish() {
  const std::string versions = table_versions(sources_);
  const std::string rules = rules_are_current(sources_);
  if (!opening_) opening_ = batch_.add(settings_);
  batch_[opening_].sql += ", " + security_check(sources_, identity_);
  guard_ = batch_.add(
      {fmt::format("select {}, {}", versions, security_check(sources_, identity_, rules)), {}, true});
  if (has_run_leaky_code_) batch_.add({"reset all", {}, true});
  batch_.add({"commit", {}, true});
  after_commit_ = batch_.add({fmt::format("select {}, {}", versions, rules), {}, true});
  return std::move(batch_);
}

ReadTransaction::Verdict ReadTransaction::verdict(const postgres::BatchResult& result) const {
  if (result.error) {
    if (result.error->sqlstate == "55P03") return Verdict::locked;
    if (result.error->kind != postgres::DatabaseError::Kind::statement) return Verdict::failed;
    if (result.failed_at(snapshot_import_)) return Verdict::too_early;
    return result.failed_at(opening_) || result.failed_at(guard_) ? Verdict::schema_moved : Verdict::failed;
  }
  const postgres::Rows& now = result[after_commit_];
  const bool is_unchanged = result[guard_].text(0, 0) == now.text(0, 0) && now.is_true(0, 1);
  return is_unchanged ? Verdict::sound : Verdict::too_early;
}

}  // namespace fanlight::data
