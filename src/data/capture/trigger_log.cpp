#include "data/capture/trigger_log.h"

#include <set>

#include <fmt/core.h>

#include "base/json/json.h"
#include "base/text.h"
#include "data/capture/install/ddl.h"
#include "data/capture/transaction.h"
#include "drivers/postgres/own_schema/migrations.h"

namespace fanlight::data {
namespace {

// A node whose polls are never more than `longest_poll_gap` apart has kept the lease alive, and has read
// every row before it was pruned. A beat of the pulse that shows no change counts as a poll.
constexpr auto longest_poll_gap = 8s;
constexpr auto lease_renewal_interval = 2s;
constexpr auto log_retention = 10s;
static_assert(lease_renewal_interval + longest_poll_gap + 1s < lease_length &&
              longest_poll_gap < log_retention);

// Renewing the lease is a write, which would wake every poller of every node. So in a quiet spell it is set
// far ahead and made odd, and the first writer brings it back to `lease_length`.
constexpr std::chrono::seconds waiting_lease_length = 1h;
constexpr auto longest_rest = waiting_lease_length / 3;

// Limits for one poll. Beyond the limit on keys, tables are reported as wholly changed. Beyond the limit on
// changes, the poll reports a gap.
constexpr size_t max_polled_keys = 50'000;
constexpr int max_polled_changes = 50'000;

// The rows of a transaction that is still open are passed over without being read.
const std::string& poll_sql() {
  static const std::string sql = fmt::format(
      R"(
    with sizes as (
      select xid, relation,
        sum(coalesce(greatest(array_length(old_keys, 1), array_length(new_keys, 1)), {rows} + 1)) as size
      from fanlight.changes
      where relation = any($2::oid[])
        and (xid >= pg_snapshot_xmax($1::pg_snapshot) and xid < pg_snapshot_xmax(pg_current_snapshot())
          or xid = any(array(select x from pg_snapshot_xip($1::pg_snapshot) as x
                             where pg_visible_in_snapshot(x, pg_current_snapshot()))))
      group by xid, relation order by xid, relation limit {changes}
    ), changed as (
      select xid, relation, case when size <= {rows}
        and sum(size) filter (where size <= {rows}) over (order by xid, relation) <= {keys}
        then (select json_agg(json_build_array(old_keys, new_keys)) from fanlight.changes c
              where c.xid = sizes.xid and c.relation = sizes.relation) end as statements
      from sizes)
    select null::xid8, null::oid, null, pg_current_snapshot()::text,
      concat(pg_backend_pid(), ':', pg_relation_filenode('fanlight.changes')),
      clock,
      case when $3::bool and pg_notification_queue_usage() < 0.1 then
          case when lease & 1 = 0 or lease < clock + {waiting} / 2
            then setval('fanlight.lease', (clock + {waiting}) | 1) else lease end
        when lease < clock + {lease} - {renewal} then setval('fanlight.lease', (clock + {lease} + 1) & ~1)
        else lease end - clock
    from (select date_part('epoch', clock_timestamp())::int8 as clock,
            coalesce(pg_sequence_last_value('fanlight.lease'), 0) as lease offset 0) as facts
    union all select xid, relation, statements::text, null, null, null, null from changed
    order by 1 nulls first)",
      fmt::arg("rows", max_listed_rows), fmt::arg("keys", max_polled_keys),
      fmt::arg("changes", max_polled_changes), fmt::arg("lease", lease_length.count()),
      fmt::arg("renewal", lease_renewal_interval.count()), fmt::arg("waiting", waiting_lease_length.count()));
  return sql;
}

// Returns nullopt if a key column was missing.
std::optional<std::multiset<std::string>> logged_keys(Json list) {
  std::multiset<std::string> keys;
  if (!list.has_value()) return keys;
  for (const Json::Member& row : list.children()) {
    std::vector<std::string> parts;
    for (const Json::Member& column : row.value.children()) {
      auto part = column.value.as_string();
      if (!part) return std::nullopt;
      parts.push_back(std::move(*part));
    }
    keys.insert(join_key(parts));
  }
  return keys;
}

void add_logged_statements(CommitBuilder& builder, const ChangeRoute& route, Json statements) {
  for (const Json::Member& statement : statements.children()) {
    Json::Children sides = statement.value.children();
    auto old_keys = logged_keys((*sides).value);
    const auto new_keys = logged_keys((*++sides).value);
    if (!old_keys || !new_keys) return builder.add_whole(route);
    for (const std::string& key : *new_keys) {
      const bool was_there = !old_keys->extract(key).empty();
      builder.add_row(route, was_there ? RowChange::Kind::updated : RowChange::Kind::inserted, key);
    }
    for (const std::string& key : *old_keys) builder.add_row(route, RowChange::Kind::deleted, key);
  }
}

}  // namespace

postgres::Statement TriggerLog::poll(const ChangeRoutes& routes, Instant now, bool asks_for_wake_up) {
  asked_at_ = now;
  std::vector<postgres::Oid> relations;
  for (const auto& [relation, route] : routes) relations.push_back(relation);
  return {poll_sql(),
          {last_ ? postgres::Parameter{last_->snapshot} : std::nullopt, postgres::oid_array(relations),
           asks_for_wake_up ? "t" : "f"},
          true};
}

TriggerLog::Outcome TriggerLog::take(const postgres::Rows& rows, const ChangeRoutes& routes, Instant now) {
  const std::int64_t clock = parse_number<std::int64_t>(rows.text(0, 5)).value_or(0);
  const std::chrono::seconds lease_left{parse_number<std::int64_t>(rows.text(0, 6)).value_or(0)};
  const auto before =
      std::exchange(last_, Cursor{.snapshot = std::string{rows.text(0, 3)},
                                  .origin = std::string{rows.text(0, 4)},
                                  .clock = clock,
                                  .asked_at = asked_at_,
                                  .unchanged_until = asked_at_,
                                  .is_lease_waiting = (clock + lease_left.count()) % 2 == 1 &&
                                                      lease_left > longest_rest + lease_length});
  // Another cluster's snapshots say nothing about the age of this one's rows.
  const bool has_moved = !before || before->origin != last_->origin;
  if (has_moved) aging_snapshots_.clear();
  if (aging_snapshots_.empty() || now - aging_snapshots_.back().first >= lease_renewal_interval)
    aging_snapshots_.emplace_back(now, last_->snapshot);
  if (has_moved || rows.size() > max_polled_changes) return {.has_gap = true};
  // The gap must be short by the database's clock too, since the lease goes by that one.
  const auto rested = before->unchanged_until - before->asked_at;
  if (now - before->unchanged_until > longest_poll_gap ||
      std::chrono::abs(std::chrono::seconds{clock - before->clock} - rested) > longest_poll_gap)
    return {.has_gap = true};

  Outcome outcome;
  CommitBuilder builder;
  for (int row = 1; row < rows.size(); ++row) {
    if (const auto route = routes.find(to_oid(rows.text(row, 1))); route != routes.end()) {
      const auto statements = rows.value(row, 2);
      statements ? add_logged_statements(builder, route->second, Json::trusted(*statements))
                 : builder.add_whole(route->second);
    }
    if (row + 1 < rows.size() && rows.text(row + 1, 0) == rows.text(row, 0)) continue;
    const auto transaction = parse_number<std::uint64_t>(rows.text(row, 0)).value_or(0);
    if (auto commit = builder.finish(static_cast<std::uint32_t>(transaction)))
      outcome.commits.push_back(std::move(*commit));
  }
  return outcome;
}

bool TriggerLog::may_rest(Instant now) const {
  return last_ && last_->is_lease_waiting && now < last_->asked_at + longest_rest;
}

void TriggerLog::note_unchanged_until(Instant time) {
  if (may_rest(time)) last_->unchanged_until = std::max(last_->unchanged_until, time);
}

std::optional<postgres::Statement> TriggerLog::pruning(Instant now) {
  postgres::Parameter snapshot;
  while (!aging_snapshots_.empty() && now - aging_snapshots_.front().first > log_retention) {
    snapshot = std::move(aging_snapshots_.front().second);
    aging_snapshots_.pop_front();
  }
  if (!snapshot) return std::nullopt;
  // A row's age counts from its commit, which may be long after it was written. Rows with future transaction
  // ids came with a dump of another cluster, and are deleted too. The advisory lock is there because two
  // nodes that pruned at once could deadlock.
  return postgres::Statement{fmt::format(R"(
    delete from fanlight.changes
    where (select pg_try_advisory_xact_lock({}, 2))
      and (xid < pg_snapshot_xmax($1::pg_snapshot) and pg_visible_in_snapshot(xid, $1::pg_snapshot)
        or xid >= pg_snapshot_xmax(pg_current_snapshot())))",
                                         postgres::advisory_lock_space),
                             {std::move(snapshot)}};
}

}  // namespace fanlight::data
