#include "data/write/idempotency.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/json/json_writer.h"

namespace fanlight::data {
namespace {

constexpr auto retry_key_life = "10 minutes";

std::string digest_parameter(const std::vector<std::string>& parts) {
  return "\\x" + to_hex(sha256(json_array_of(parts)));
}

}  // namespace

// A key belongs to the user id, whatever the token's other claims, so a retry with a new token never writes
// twice. The role and claims count as part of the request, so the stored answer is given only to a caller
// with the same ones. A retry key is known only to the client that made the call, so there they do not count.
std::optional<IdempotencyKey> IdempotencyKey::of(const identity::SqlIdentity& identity,
                                                 const WriteRequest& request) {
  const bool is_retry_key = request.idempotency_key.empty();
  if (is_retry_key && !request.retry_key) return std::nullopt;
  IdempotencyKey key;
  key.request_ = digest_parameter({is_retry_key ? "" : identity.role, is_retry_key ? "" : identity.app_claims,
                                   fmt::format("{} {} {} {}", static_cast<int>(request.kind), request.is_bulk,
                                               request.wants_rows, request.upserts),
                                   json_array_of(request.path), to_hex(sha256(request.json)),
                                   request.on_conflict, to_hex(request.if_match.value_or(""))});
  if (request.retry_key) {
    // The keys of one stream stand together in the table's index, in their order.
    const std::string stream = digest_parameter({identity.uid, request.retry_key->stream, "stream"});
    key.place_ = fmt::format("{}{:016x}", stream, request.retry_key->number);
    key.stream_end_ = fmt::format("{}{:016x}", stream, UINT64_MAX);
  }
  key.key_ = is_retry_key ? key.place_ : digest_parameter({identity.uid, request.idempotency_key});
  return key;
}

postgres::Statement IdempotencyKey::claim() const {
  return {
      "with taken as (insert into fanlight.idempotency_keys as held (key, request, expires_at)"
      " values ($1, $2, pg_catalog.now() + $3::pg_catalog.interval) on conflict (key) do update"
      " set request = excluded.request, expires_at = excluded.expires_at, answer = null, etag = null"
      " where held.expires_at <= pg_catalog.now() returning true)"
      " select (case when exists (select from taken) then '1' else 'the write is a repeat' "
      "end)::pg_catalog.int4",
      {key_, request_, key_ == place_ ? retry_key_life : "24 hours"},
      true};
}

// The order makes the planner use the index even while the table is small, and the plan may be kept.
std::optional<postgres::Statement> IdempotencyKey::check_order() const {
  if (stream_end_.empty()) return std::nullopt;
  return postgres::Statement{
      "select (case when (select key from fanlight.idempotency_keys where key > $1 order by key limit 1) <= "
      "$2"
      " then 'the write was overtaken' else '1' end)::pg_catalog.int4",
      {place_, stream_end_},
      true};
}

DataError IdempotencyKey::overtaken() {
  return {Fault::conflict, "WRITE_OVERTAKEN",
          "a later write of this client has already taken effect, so this one was not made"};
}

bool IdempotencyKey::is_refusal(const postgres::DatabaseError& error) { return error.sqlstate == "22P02"; }

postgres::Statement IdempotencyKey::look_up() const {
  return {
      "select request = $2, answer, etag from fanlight.idempotency_keys where key = $1 and answer is not "
      "null",
      {key_, request_},
      true};
}

std::optional<Result<WriteAnswer, DataError>> IdempotencyKey::earlier_answer(const postgres::Rows& rows) {
  if (rows.size() == 0) return std::nullopt;
  if (rows.is_true(0, 0))
    return WriteAnswer{std::string{rows.text(0, 1)}, std::string{rows.text(0, 2)}, true};
  return fail_with(
      DataError{Fault::key_reused, "IDEMPOTENCY_KEY_REUSED",
                "this Idempotency-Key has been used for another request, or with other claims in the token"});
}

postgres::Batch IdempotencyKey::store(const WriteAnswer& answer) const {
  postgres::Batch batch;
  batch.add({"update fanlight.idempotency_keys set answer = $2, etag = $3 where key = $1",
             {key_, answer.json, answer.etag},
             true});
  if (!place_.empty() && place_ != key_) {
    batch.add(
        {"insert into fanlight.idempotency_keys (key, request, expires_at, answer)"
         " values ($1, '', pg_catalog.now() + $2::pg_catalog.interval, '') on conflict do nothing",
         {place_, retry_key_life},
         true});
  }
  return batch;
}

postgres::Statement IdempotencyKey::may_prune() {
  return {
      "select not pg_catalog.pg_is_in_recovery() and"
      " pg_catalog.has_table_privilege(pg_catalog.to_regclass('fanlight.idempotency_keys'), 'delete')"};
}

postgres::Statement IdempotencyKey::prune(int max_keys) {
  return {
      "delete from fanlight.idempotency_keys where key = any (array(select key from fanlight.idempotency_keys"
      " where expires_at <= pg_catalog.now() limit $1 for update skip locked))",
      {std::to_string(max_keys)}};
}

}  // namespace fanlight::data
