#include "drivers/postgres/own_schema/migrations.h"
#include "drivers/postgres/own_schema/own_tables.h"

namespace fanlight::postgres {

std::string identity_tables_sql() {
  return R"(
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
  );)" + make_relation_private("fanlight.revocations") +
         make_relation_private("fanlight.revocations_id_seq") + make_relation_private("fanlight.api_keys");
}

}  // namespace fanlight::postgres
