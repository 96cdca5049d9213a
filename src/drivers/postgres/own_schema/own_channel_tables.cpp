#include "drivers/postgres/own_schema/migrations.h"
#include "drivers/postgres/own_schema/own_tables.h"

namespace fanlight::postgres {
namespace {

// Every table has a key, or a publication of all tables would make our writes fail. Truncating in a vacuum
// would make the application's publishers wait.
constexpr std::string_view channel_table_objects = R"(
  create table if not exists fanlight.channel_store (
    is_the_row boolean primary key default true check (is_the_row),
    epoch bigint not null, base bigint not null, home text not null, max_message_size integer not null,
    doubted_until timestamptz
  );
  create table if not exists fanlight.channels (
    name text collate "C" primary key, last_seq bigint not null
  ) with (fillfactor = 50, vacuum_truncate = false);
  create table if not exists fanlight.messages (
    channel text collate "C", seq bigint, stored_at timestamptz not null, envelope text not null,
    data text not null, primary key (channel, seq)
  ) with (vacuum_truncate = false);
  create table if not exists fanlight.channel_commits (
    number bigint primary key, writer bigint not null, batch bigint, made_at timestamptz not null,
    last_seqs text not null, unique (writer, batch)
  ) with (vacuum_truncate = false);
  create table if not exists fanlight.outbox (
    id bigint generated always as identity primary key, channel text collate "C" not null, event text,
    data text not null, made_at timestamptz not null
  ) with (vacuum_truncate = false);)";

// A cluster's unretained channels. Bodies are short-lived, so compressing them would not pay.
constexpr std::string_view recent_table_objects = R"(
  create unlogged table if not exists fanlight.recent_store (
    is_the_row boolean primary key check (is_the_row), home text not null);
  create unlogged table if not exists fanlight.recent_channels (
    name text collate "C" primary key, epoch bigint not null, last_seq bigint not null, all_bytes bigint not null,
    kept_bytes bigint not null, max_count bigint not null, max_age interval not null, max_bytes bigint not null,
    published_at timestamptz not null, review_at timestamptz not null, lapses_at timestamptz not null
  ) with (fillfactor = 50);
  create index if not exists recent_channels_by_review on fanlight.recent_channels (review_at);
  create unlogged table if not exists fanlight.recent_chunks (
    epoch bigint, last_seq bigint, end_offset bigint not null, count integer not null, size integer not null,
    stored_at timestamptz not null, body text not null, primary key (epoch, last_seq));
  alter table fanlight.recent_chunks alter body set storage external;
  create unlogged table if not exists fanlight.recent_commits (
    number bigint primary key, writer bigint not null, batch bigint not null, made_at timestamptz not null,
    newest text not null, unique (writer, batch));
  alter table fanlight.recent_commits alter newest set storage external;)";

// The function's result identifies this copy of the store. It changes after a dump is restored, after a
// recovery to a point in time, and after a failover.
constexpr std::string_view store_home_function = R"(
  create or replace function fanlight.channel_store_home() returns text
    language plpgsql set search_path = pg_catalog, pg_temp as $$
  begin
    return concat_ws('/', 'fanlight.messages'::regclass::oid, (pg_control_system()).system_identifier,
                     left(pg_walfile_name(pg_current_wal_lsn()), 8));
  exception when insufficient_privilege or feature_not_supported or object_not_in_prerequisite_state then
    return 'fanlight.messages'::regclass::oid;
  end $$;)";

// fanlight.publish() takes no lock that another caller needs: numbering the message, or a NOTIFY, would make
// transactions queue. The json and jsonb overloads run as their caller and call the text one, so a grant on
// the text one allows all three.
constexpr std::string_view publish_functions = R"(
  create or replace function fanlight.publish(channel text, data text, event text default null) returns void
    language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
  declare
    max_size integer := coalesce((select max_message_size from fanlight.channel_store), 65536);
    fault text := case
      when channel is null or octet_length(channel) not between 1 and 256 or strpos(channel, '*') > 0
        then 'the channel must have 1 to 256 bytes, and no *'
      when data is null then 'the data must be JSON, not NULL'
      when octet_length(data) > max_size
        then format('the data may have %s bytes (hub.max_message_size), not %s', max_size, octet_length(data))
      when octet_length(event) > 256 then 'the event may have 256 bytes' end;
  begin
    if fault is not null then
      raise invalid_parameter_value using message = 'fanlight.publish: ' || fault;
    end if;
    insert into fanlight.outbox (channel, event, data, made_at)
      values (publish.channel, publish.event, publish.data::json::text, clock_timestamp());
  end $$;
  create or replace function fanlight.publish(channel text, data json, event text default null) returns void
    language sql as $$ select fanlight.publish($1, $2::pg_catalog.text, $3) $$;
  create or replace function fanlight.publish(channel text, data jsonb, event text default null) returns void
    language sql as $$ select fanlight.publish($1, $2::pg_catalog.text, $3) $$;
  grant execute on function fanlight.publish(text, json, text), fanlight.publish(text, jsonb, text) to public;)";

}  // namespace

std::string channel_tables_sql() {
  std::string sql{channel_table_objects};
  sql.append(recent_table_objects).append(store_home_function).append(publish_functions);
  for (const char* name :
       {"channel_store", "channels", "messages", "channel_commits", "outbox", "outbox_id_seq", "recent_store",
        "recent_channels", "recent_chunks", "recent_commits"})
    sql += make_relation_private(std::string{"fanlight."} + name);
  return sql + make_function_private("fanlight.channel_store_home()") +
         make_function_private("fanlight.publish(text, text, text)");
}

}  // namespace fanlight::postgres
