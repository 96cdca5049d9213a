#include "drivers/postgres/own_schema/migrations.h"
#include "drivers/postgres/own_schema/own_tables.h"

namespace fanlight::postgres {

// `key` and `request` are digests. A row gets its answer before any other transaction can see it.
std::string write_tables_sql() {
  return R"(
  create table if not exists fanlight.idempotency_keys (
    key bytea primary key, request bytea not null, expires_at timestamptz not null, answer text, etag text);
  create index if not exists idempotency_keys_by_expiry on fanlight.idempotency_keys (expires_at);)" +
         make_relation_private("fanlight.idempotency_keys");
}

}  // namespace fanlight::postgres
