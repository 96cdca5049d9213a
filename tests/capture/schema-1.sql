-- Version 1 of the schema fanlight, as `fanlight setup --print` wrote it. Never change this file.
do $sql$ begin
  perform pg_advisory_xact_lock(1717661292, 1);
  if coalesce((
    select substring(obj_description(to_regnamespace('fanlight'), 'pg_namespace')
                     from '^Fanlight schema ([0-9]{1,9})$')::int
    from pg_proc where proname = 'publish' and pronamespace = to_regnamespace('fanlight')
    having (bool_and(has_function_privilege('public', oid, 'execute')) and bool_or(proacl is null)) is not true), 0) > 1 then
    raise 'the schema fanlight is from a newer Fanlight: upgrade this one';
  end if;
declare installed int := coalesce((
    select substring(obj_description(to_regnamespace('fanlight'), 'pg_namespace')
                     from '^Fanlight schema ([0-9]{1,9})$')::int
    from pg_proc where proname = 'publish' and pronamespace = to_regnamespace('fanlight')
    having (bool_and(has_function_privilege('public', oid, 'execute')) and bool_or(proacl is null)) is not true), 0); begin
if installed < 1 then
  if to_regnamespace('fanlight') is null then create schema fanlight; end if;
  grant usage on schema fanlight to public;
  create or replace function fanlight.uid() returns text language sql stable parallel safe
    as $$ select nullif(pg_catalog.current_setting('app.uid', true), '') $$;
  create or replace function fanlight.roles() returns text language sql stable parallel safe
    as $$ select nullif(pg_catalog.current_setting('app.user_roles', true), '') $$;
  create or replace function fanlight.jwt() returns jsonb language sql stable parallel safe
    as $$ select nullif(pg_catalog.current_setting('app.jwt', true), '')::pg_catalog.jsonb $$;
  grant execute on function fanlight.uid(), fanlight.roles(), fanlight.jwt() to public;
  create unlogged table if not exists fanlight.changes (
    xid xid8 not null, relation oid not null, old_keys text[], new_keys text[]
  ) with (vacuum_truncate = false);
  create index if not exists changes_by_xid on fanlight.changes (xid);
  create sequence if not exists fanlight.lease;
  declare grantee_name text; begin
    revoke all on fanlight.changes from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.changes'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.changes from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.lease from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.lease'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.lease from ' || grantee_name;
    end loop;
  end;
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
  ) with (vacuum_truncate = false);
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
  alter table fanlight.recent_commits alter newest set storage external;
  create or replace function fanlight.channel_store_home() returns text
    language plpgsql set search_path = pg_catalog, pg_temp as $$
  begin
    return concat_ws('/', 'fanlight.messages'::regclass::oid, (pg_control_system()).system_identifier,
                     left(pg_walfile_name(pg_current_wal_lsn()), 8));
  exception when insufficient_privilege or feature_not_supported or object_not_in_prerequisite_state then
    return 'fanlight.messages'::regclass::oid;
  end $$;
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
  grant execute on function fanlight.publish(text, json, text), fanlight.publish(text, jsonb, text) to public;
  declare grantee_name text; begin
    revoke all on fanlight.channel_store from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.channel_store'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.channel_store from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.channels from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.channels'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.channels from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.messages from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.messages'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.messages from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.channel_commits from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.channel_commits'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.channel_commits from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.outbox from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.outbox'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.outbox from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.outbox_id_seq from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.outbox_id_seq'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.outbox_id_seq from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.recent_store from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.recent_store'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.recent_store from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.recent_channels from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.recent_channels'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.recent_channels from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.recent_chunks from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.recent_chunks'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.recent_chunks from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.recent_commits from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.recent_commits'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.recent_commits from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on function fanlight.channel_store_home() from public;
    for grantee_name in select distinct grantee::regrole::text from pg_proc, aclexplode(proacl)
        where oid = 'fanlight.channel_store_home()'::regprocedure and grantee <> proowner and grantee <> 0 loop
      execute 'revoke all on function fanlight.channel_store_home() from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on function fanlight.publish(text, text, text) from public;
    for grantee_name in select distinct grantee::regrole::text from pg_proc, aclexplode(proacl)
        where oid = 'fanlight.publish(text, text, text)'::regprocedure and grantee <> proowner and grantee <> 0 loop
      execute 'revoke all on function fanlight.publish(text, text, text) from ' || grantee_name;
    end loop;
  end;
  create table if not exists fanlight.revocations (
    id bigint generated always as identity primary key,
    uid text not null, claim text not null, value text not null,
    issued_before timestamptz not null, until timestamptz not null
  );
  create index if not exists revocations_by_until on fanlight.revocations (until);
  create table if not exists fanlight.api_keys (
    id text primary key, name text not null default '', key_hash text not null unique,
    scopes jsonb not null, roles jsonb not null default '[]', owner_uid text check (owner_uid <> ''),
    rate_limit integer check (rate_limit >= 0),
    created_at timestamptz not null default now(), expires_at timestamptz, revoked_at timestamptz
  );
  declare grantee_name text; begin
    revoke all on fanlight.revocations from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.revocations'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.revocations from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.revocations_id_seq from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.revocations_id_seq'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.revocations_id_seq from ' || grantee_name;
    end loop;
  end;
  declare grantee_name text; begin
    revoke all on fanlight.api_keys from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.api_keys'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.api_keys from ' || grantee_name;
    end loop;
  end;
  create table if not exists fanlight.idempotency_keys (
    key bytea primary key, request bytea not null, expires_at timestamptz not null, answer text, etag text);
  create index if not exists idempotency_keys_by_expiry on fanlight.idempotency_keys (expires_at);
  declare grantee_name text; begin
    revoke all on fanlight.idempotency_keys from public;
    for grantee_name in select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
        where oid = 'fanlight.idempotency_keys'::regclass and grantee <> relowner and grantee <> 0 loop
      execute 'revoke all on fanlight.idempotency_keys from ' || grantee_name;
    end loop;
  end;
  comment on schema fanlight is 'Fanlight schema 1';
end if;
end;
end $sql$;
grant select, insert, update, delete on fanlight.revocations, fanlight.api_keys, fanlight.idempotency_keys, fanlight.channel_store, fanlight.channels, fanlight.messages, fanlight.channel_commits, fanlight.outbox, fanlight.recent_store, fanlight.recent_channels, fanlight.recent_chunks, fanlight.recent_commits to fanlight;
grant execute on function fanlight.channel_store_home() to fanlight;
