#include "identity/accounts/account_query.h"

#include <algorithm>
#include <array>
#include <iterator>

#include <fmt/core.h>

#include "base/json/json.h"
#include "drivers/postgres/locks.h"
#include "drivers/postgres/own_schema/own_objects.h"
#include "drivers/postgres/sql_scanner.h"
#include "drivers/postgres/time_zone.h"

namespace fanlight::identity {
namespace {

// Returns the query with $1, $2 and $3 replaced by the columns of the list of questions.
std::string over_question_columns(std::string_view query) {
  constexpr std::array<std::string_view, 3> columns{"fanlight_uid", "fanlight_sid",
                                                    "pg_catalog.to_timestamp(fanlight_issued)"};
  std::string sql;
  size_t copied = 0;
  for (const std::string_view token : postgres::scan_sql(query)) {
    if (token != "$1" && token != "$2" && token != "$3") continue;
    const auto place = static_cast<size_t>(token.data() - query.data());
    const auto index = static_cast<size_t>(token[1] - '1');
    sql.append(query.substr(copied, place - copied)).append("(").append(columns.at(index)).append(")");
    copied = place + 2;
  }
  return sql.append(query.substr(copied));
}

Result<std::vector<std::string>> read_account_roles(Json column) {
  const auto misshapen = [] { return fail("its roles must be an array of text"); };
  if (column.has_value() && !column.is(Json::Type::array)) return misshapen();
  std::vector<std::string> roles;
  for (const Json::Member& item : column.children()) {
    // array_agg over an outer join yields a null.
    if (!item.value.has_value()) continue;
    auto role = item.value.as_string();
    if (!role) return misshapen();
    roles.push_back(std::move(*role));
  }
  return roles;
}

// A column that is not ours is refused, since a misspelt `disabled` would otherwise let everybody in.
Result<Account> read_account_row(Json row) {
  Account account{.standing = Account::Standing::active};
  for (const auto& [name, value] : row.children()) {
    if (name.equals("roles")) {
      auto roles = read_account_roles(value);
      if (!roles) return fail(roles.error());
      account.roles = std::move(*roles);
    } else if (name.equals("disabled") || name.equals("signed_out")) {
      if (value.has_value() && !value.as_bool())
        return fail(fmt::format("its {} must be a boolean", name.raw()));
    } else if (!name.equals("?column?")) {
      return fail(fmt::format("its column {} is none of roles, disabled and signed_out", name.raw()));
    }
  }
  if (row["signed_out"].as_bool().value_or(false)) account.standing = Account::Standing::signed_out;
  if (row["disabled"].as_bool().value_or(false)) account.standing = Account::Standing::disabled;
  return account;
}

}  // namespace

bool has_account(const Principal& principal) {
  return principal.kind == Principal::Kind::api_key
             ? principal.details->has_owner
             : principal.kind != Principal::Kind::service_key && !principal.uid.empty();
}

// A credential that is not a token has the issue time "infinity", so that no sign-out covers it.
AccountQuestion account_question(const Principal& principal) {
  if (principal.kind != Principal::Kind::token) return {principal.uid, "", "infinity"};
  return {principal.uid, principal.id_claim("sid"),
          std::to_string(principal.issued.time_since_epoch().count())};
}

postgres::Statement accounts_statement(std::string_view query, std::span<const AccountQuestion> questions) {
  std::vector<postgres::Parameter> uids;
  std::vector<postgres::Parameter> sids;
  std::vector<postgres::Parameter> times;
  for (const auto& [uid, sid, issued] : questions) {
    uids.emplace_back(uid);
    sids.push_back(sid.empty() ? std::nullopt : postgres::Parameter{sid});
    times.emplace_back(issued);
  }
  static constexpr std::array fittings{postgres::Fitting::text, postgres::Fitting::text};
  return {
      .sql = fmt::format("select (select pg_catalog.jsonb_agg(fanlight_account)"
                         " from (select * from (\n{}\n) as account limit 2) as fanlight_account)"
                         " from unnest($1::text[], $2::text[], $3::float8[]) with ordinality"
                         " as fanlight_question (fanlight_uid, fanlight_sid, fanlight_issued, fanlight_place)"
                         " order by fanlight_place",
                         over_question_columns(query)),
      .parameters = {postgres::array_parameter(uids), postgres::array_parameter(sids),
                     postgres::array_parameter(times)},
      .is_frequent = true,
      .fittings = fittings};
}

postgres::Statement audit_account_query(std::string_view time_zone) {
  std::vector<postgres::Parameter> own_tables{"fanlight.changes"};
  std::ranges::copy(postgres::own_store_tables(), std::back_inserter(own_tables));
  return {fmt::format(R"(
  select name, is_own, timestamp_column from pg_catalog.pg_class c, lateral (
    select pg_catalog.format('%s.%I', relnamespace::pg_catalog.regnamespace, relname) as name) named, lateral (
    select name = any ($1::pg_catalog.text[]) as is_own, (
      with recursive held (name, type) as (
        select attname, atttypid from pg_catalog.pg_attribute where {} and not {} and attrelid = c.oid and attnum > 0
        union select held.name, part from held join pg_catalog.pg_type t on t.oid = type, lateral (
          values (typbasetype), (typelem)
          union all select rngsubtype from pg_catalog.pg_range where t.oid in (rngtypid, rngmultitypid)
          union all select atttypid from pg_catalog.pg_attribute where attrelid = typrelid and attnum > 0) parts (part))
      select held.name from held where type = 'pg_catalog.timestamp'::pg_catalog.regtype limit 1) as timestamp_column) faults
  where c.oid = any ({}) and relkind not in ('i', 'I') and (is_own or timestamp_column is not null) limit 1)",
                      time_zone.empty(), postgres::session_is_in_utc, postgres::locked_relations_sql),
          {postgres::array_parameter(own_tables)},
          true};
}

std::optional<std::string> account_query_fault(const postgres::Rows& audit) {
  if (audit.size() == 0) return std::nullopt;
  if (audit.is_true(0, 1)) return fmt::format("it reads {}, one of Fanlight's own tables", audit.text(0, 0));
  return postgres::unknown_zone_advice(fmt::format("{}.{}", audit.text(0, 0), audit.text(0, 2)));
}

Result<Account> read_account(std::string_view answer) {
  Result<Account> account = Account{.standing = Account::Standing::gone};
  size_t rows = 0;
  for (const Json::Member& row : Json::trusted(answer).children()) {
    if (++rows > 1) return fail("it gave several rows for one account");
    account = read_account_row(row.value);
  }
  return account;
}

}  // namespace fanlight::identity
