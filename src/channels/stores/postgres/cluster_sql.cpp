#include "channels/stores/postgres/cluster_sql.h"

#include <fmt/core.h>

#include "channels/stores/cluster_store.h"
#include "channels/stores/postgres/store_session.h"

namespace fanlight::channels::cluster_sql {
namespace {

// A channel is remembered for 1.5 times its required life, so that most reads need not write to extend it.
constexpr std::string_view new_lapse = "now() + life * interval '1.5 ms'";

std::string grace_interval() { return fmt::format("interval '{} ms'", reading_grace.count()); }

postgres::Statement lock() { return {"select from fanlight.recent_store for update", {}, true}; }

postgres::Parameter keys_of(const std::vector<PageQuery>& queries) {
  return array_of(queries, [](const PageQuery& each) { return store_key(each.channel); });
}

}  // namespace

postgres::Batch open() {
  return {{"insert into fanlight.recent_store values (true, '') on conflict do nothing"},
          lock(),
          {R"(
  with moved as (
    update fanlight.recent_store set home = here
    from concat(fanlight.channel_store_home(), '/', 'fanlight.recent_channels'::regclass::oid) here
    where home <> here returning true),
  channels as (delete from fanlight.recent_channels where exists (select from moved))
  delete from fanlight.recent_chunks where exists (select from moved))"},
          {"select max(number) from fanlight.recent_commits"}};
}

// A full join is never a nested loop, which the planner would pick for arrays of unknown size. Commits are
// numbered from the clock, so that they go on rising if somebody empties the table.
postgres::Batch append(std::int64_t writer, std::uint64_t batch, const std::vector<ChunkedBatch::Part>& parts,
                       std::int64_t first_epoch, Duration linger) {
  static const std::string sql = fmt::format(R"(
  with allowed as (
    select where not exists (select from fanlight.recent_commits where writer = $1::bigint and batch >= $2::bigint)),
  counted as (
    insert into fanlight.recent_channels as c
    select name, $3::bigint + place, added, bytes, bytes, newest, age * interval '1 ms', max_bytes, now(),
      now() + {}, {}
    from unnest($5::text[], $6::bigint[], $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[])
      with ordinality given (name, added, bytes, newest, age, max_bytes, place),
      lateral (select age + $4::bigint as life) owed
    where exists (select from allowed) order by name collate "C"
    on conflict (name) do update set last_seq = c.last_seq + excluded.last_seq,
      all_bytes = c.all_bytes + excluded.all_bytes, kept_bytes = c.kept_bytes + excluded.kept_bytes,
      max_count = excluded.max_count, max_age = excluded.max_age, max_bytes = excluded.max_bytes,
      published_at = excluded.published_at, review_at = least(c.review_at, excluded.review_at),
      lapses_at = excluded.lapses_at
    returning name, epoch, last_seq, all_bytes),
  stored as (
    insert into fanlight.recent_chunks
    select epoch, last_seq - later_count, all_bytes - later_bytes, count, octet_length(body),
      (select clock_timestamp()), body
    from counted full join (
      select * from unnest($11::text[], $12::bigint[], $13::bigint[], $14::int[], string_to_array($15, chr({})))
        given (name, later_count, later_bytes, count, body)
      where exists (select from allowed)) chunks using (name))
  insert into fanlight.recent_commits
  select greatest((select max(number) + 1 from fanlight.recent_commits), (extract(epoch from now()) * 1e6)::bigint),
    $1, $2, now(), json_object_agg(name, array[epoch, last_seq])
  from counted having count(*) > 0)",
                                             grace_interval(), new_lapse, int{chunk_separator});
  using Part = ChunkedBatch::Part;
  struct Placed {
    std::string_view key;
    size_t later_count, later_bytes, count;
  };
  std::vector<Placed> chunks;
  std::string texts;
  for (const Part& part : parts) {
    Placed rest{part.key, part.count, part.bytes, 0};
    for (const MessageChunk& chunk : part.chunks) {
      rest = {part.key, rest.later_count - chunk.count, rest.later_bytes - chunk.text.size(), chunk.count};
      chunks.push_back(rest);
      if (!texts.empty()) texts += chunk_separator;
      texts += chunk.text;
    }
  }
  postgres::Batch statements{lock()};
  const postgres::StatementHandle appending = statements.add(
      {sql,
       {std::to_string(writer), std::to_string(batch), std::to_string(first_epoch),
        std::to_string(linger.count()), array_of(parts, [](const Part& each) { return each.key; }),
        array_of(parts, [](const Part& each) { return each.count; }),
        array_of(parts, [](const Part& each) { return each.bytes; }),
        array_of(parts, [](const Part& each) { return each.bounds.count; }),
        array_of(parts, [](const Part& each) { return each.bounds.age.count(); }),
        array_of(parts, [](const Part& each) { return each.bounds.bytes; }),
        array_of(chunks, [](const Placed& each) { return each.key; }),
        array_of(chunks, [](const Placed& each) { return each.later_count; }),
        array_of(chunks, [](const Placed& each) { return each.later_bytes; }),
        array_of(chunks, [](const Placed& each) { return each.count; })},
       true});
  statements[appending].parameters.emplace_back(std::move(texts));
  statements.add({"notify fanlight_recent", {}, true});
  return statements;
}

postgres::Statement outcome(std::int64_t writer, std::uint64_t batch) {
  return {"select newest from fanlight.recent_commits where writer = $1 and batch = $2",
          {std::to_string(writer), std::to_string(batch)},
          true};
}

postgres::Statement news(std::int64_t after, std::int64_t writer) {
  static const std::string sql = fmt::format(
      "select number, case when writer <> $2::bigint then newest end from fanlight.recent_commits"
      " where number > $1::bigint order by number limit {}",
      max_news_rows);
  return {sql, {std::to_string(after), std::to_string(writer)}, true};
}

postgres::Statement touch(const std::vector<PageQuery>& queries, const std::vector<Duration>& lives,
                          std::int64_t first_epoch) {
  static const std::string sql = fmt::format(R"(
  insert into fanlight.recent_channels
  select distinct on (name collate "C") name, $3::bigint + place, 0, 0, 0, 0, interval '0', 0,
    timestamptz 'epoch', {0}, {0}
  from unnest($1::text[], $2::bigint[]) with ordinality q (name, life, place)
  where coalesce(
    (select lapses_at < now() + life * interval '1 ms' from fanlight.recent_channels where name = q.name), true)
  order by name collate "C"
  on conflict (name) do update set lapses_at = excluded.lapses_at)",
                                             new_lapse);
  return {sql,
          {keys_of(queries), array_of(lives, [](Duration each) { return each.count(); }),
           std::to_string(first_epoch)},
          true};
}

// The first chunk may hold little or nothing that is wanted, so it does not count towards the page's limits.
postgres::Statement pages(const std::vector<PageQuery>& queries) {
  static const std::string sql = fmt::format(R"(
  select place, c.epoch, c.last_seq, page.last_seq - count + 1, all_bytes - end_offset, body
  from unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[])
    with ordinality q (name, after, newest, age, bytes, wanted, place)
  cross join lateral (select * from fanlight.recent_channels where name = q.name offset 0) c
  left join lateral (
    select *, last_seq - count - first_value(last_seq) over so_far as count_before,
      end_offset - size - first_value(end_offset) over so_far as bytes_before
    from fanlight.recent_chunks
    where q.wanted > 0 and epoch = c.epoch and last_seq > greatest(q.after, c.last_seq - q.newest)
      and stored_at > now() - q.age * interval '1 ms' and c.all_bytes - end_offset < q.bytes
    window so_far as (order by last_seq rows unbounded preceding) order by last_seq limit q.wanted + 1
  ) page on count_before < q.wanted and bytes_before < {}
  order by place, page.last_seq)",
                                             history_page_bytes);
  return {sql,
          {keys_of(queries),
           array_of(queries, [](const PageQuery& each) { return std::min(each.after, max_stored_number); }),
           array_of(queries, [](const PageQuery& each) { return each.bounds.count; }),
           array_of(queries, [](const PageQuery& each) { return each.bounds.age.count(); }),
           array_of(queries, [](const PageQuery& each) { return each.bounds.bytes; }),
           array_of(queries, [](const PageQuery& each) { return each.max_count; })},
          true};
}

// A writer's last commit stays for a day, since that writer may be paused with the batch in doubt. Chunks are
// deleted from a channel's front, so that what is left has no hole.
postgres::Batch sweep(const config::Config& config, size_t at_a_time) {
  static const std::string old_commits = R"(
  delete from fanlight.recent_commits where number = any (array(
    select number from fanlight.recent_commits c
    where number < (extract(epoch from now() - interval '10 s') * 1e6)::bigint
      and (made_at < now() - interval '1 day'
           or batch < (select max(batch) from fanlight.recent_commits where writer = c.writer))
    for update skip locked)))";
  static const std::string over_total = R"(
  update fanlight.recent_channels set max_count = 0, review_at = now() where name = any (array(
    select name from fanlight.recent_channels where name = any (array(
      select name from (
        select name, max_count, sum(kept_bytes) over (order by published_at desc, name) as total
        from fanlight.recent_channels
        where kept_bytes > 0 and (select case when pg_table_size('fanlight.recent_chunks') > $1::bigint then
          (select sum(kept_bytes) from fanlight.recent_channels) > $1 end)) stocked
      where total > $1 and max_count > 0))
    for update skip locked)))";
  static const std::string review = fmt::format(R"(
  with due as (
    select *, lapses_at <= now() as has_lapsed from fanlight.recent_channels where review_at <= now()
    order by review_at limit $1::bigint for update skip locked),
  freed as (
    delete from fanlight.recent_chunks where ctid = any (array(
      select old.ctid from due, lateral (
        select ctid from fanlight.recent_chunks where epoch = due.epoch and last_seq < coalesce((
          select last_seq from fanlight.recent_chunks
          where epoch = due.epoch and not has_lapsed and (stored_at > now() - {0} or (
            last_seq > due.last_seq - max_count and stored_at > now() - max_age and all_bytes - end_offset < max_bytes))
          order by last_seq limit 1), due.last_seq + 1) offset 0) old))
    returning epoch, size),
  sizes as (select jsonb_object_agg(epoch, size) as freed from (select epoch, sum(size) as size from freed group by 1) s),
  forgotten as (
    delete from fanlight.recent_channels where name = any (array(select name from due where has_lapsed))),
  reviewed as (
    update fanlight.recent_channels
    set kept_bytes = kept_bytes - coalesce((select (freed ->> epoch::text)::bigint from sizes), 0),
      review_at = least(lapses_at, case when published_at + {0} > now() then published_at + {0}
                                        when published_at + max_age > now() then published_at + max_age end)
    where name = any (array(select name from due where not has_lapsed)))
  select count(*) = $1 from due)",
                                                grace_interval());
  return {{old_commits, {}, true},
          {over_total, {std::to_string(config.hub.max_history_total)}, true},
          {review, {std::to_string(at_a_time)}, true}};
}

// An idle channel's next review is at the end of its history or its life, so that gives their order. No row
// takes under 200 bytes, and each node writes several times in a lease.
postgres::Statement shorten_lives(const config::Config& config, size_t at_a_time) {
  return {R"(
  with shortened as (
    update fanlight.recent_channels set lapses_at = now() + $1, review_at = now() + $1
    where name = any (array(
      select name from fanlight.recent_channels
      where review_at - $1::interval > now() and name = any (
        case when (select pg_table_size('fanlight.recent_channels') > $2::bigint * 200) then array(
          select name from fanlight.recent_channels where review_at > now() + $1 order by review_at desc
          offset $2 * (select greatest(count(distinct writer), 1) from fanlight.recent_commits
                       where number > (extract(epoch from now() - $1) * 1e6)::bigint)
          limit $3::bigint) end)
      for update skip locked))
    returning true)
  select count(*) = $3 from shortened)",
          {fmt::format("{} ms", config.cluster.lease.count()), std::to_string(config.hub.max_channels),
           std::to_string(at_a_time)},
          true};
}

}  // namespace fanlight::channels::cluster_sql
