#include "data/capture/transaction.h"

#include "base/text.h"

namespace fanlight::data {

postgres::Batch begin_capture_transaction(bool may_write) {
  // The lock timeout is short, because DDL that waits for a lock makes the application wait behind it. The
  // planner settings give plans that suit a log that is empty now and large later.
  return {{may_write ? "begin isolation level read committed, read write"
                     : "begin isolation level read committed",
           {},
           true},
          {"select pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),"
           " pg_catalog.set_config('synchronous_commit', 'local', true),"
           " pg_catalog.set_config('lock_timeout', '100ms', true),"
           " pg_catalog.set_config('statement_timeout', '25s', true),"
           " pg_catalog.set_config('standard_conforming_strings', 'on', true),"
           " pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', true),"
           " pg_catalog.set_config('enable_seqscan', 'off', true),"
           " pg_catalog.set_config('max_parallel_workers_per_gather', '0', true),"
           " pg_catalog.set_config('jit', 'off', true)",
           {},
           true}};
}

postgres::Batch end_capture_transaction(postgres::Batch batch) {
  batch.add({"commit", {}, true});
  return batch;
}

postgres::Batch capture_transaction(postgres::Batch statements, bool may_write) {
  postgres::Batch batch = begin_capture_transaction(may_write);
  batch.append(std::move(statements));
  return end_capture_transaction(std::move(batch));
}

postgres::Oid to_oid(std::string_view text) { return parse_number<postgres::Oid>(text).value_or(0); }

}  // namespace fanlight::data
