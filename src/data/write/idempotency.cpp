#include "data/write/idempotency.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/json_writer.h"

namespace fanlight::data {
namespace {

std::string digest_parameter(const std::vector<std::string>& parts) {
  return "\\x" + to_hex(sha256(json_array_of(parts)));
}

}  // namespace

// A key belongs to the user id, whatever the token's other claims, so a retry with a new token never writes
// twice. The role and claims count as part of the request, so the stored answer is given only to a caller
// with the same ones.
IdempotencyKey::IdempotencyKey(const identity::SqlIdentity& identity, const WriteRequest& request)
    : key_{digest_parameter({identity.uid, request.idempotency_key})},
      request_{digest_parameter({identity.role, identity.app_claims,
                                 fmt::format("{} {} {} {}", static_cast<int>(request.kind), request.is_bulk,
                                             request.wants_rows, request.upserts),
                                 json_array_of(request.path), to_hex(sha256(request.json)),
                                 request.on_conflict, to_hex(request.if_match.value_or(""))})} {}

postgres::Statement IdempotencyKey::claim() const {
  return {
      "insert into fanlight.idempotency_keys as held (key, request, expires_at)"
      " values ($1, $2, pg_catalog.now() + interval '24 hours') on conflict (key) do update"
      " set request = excluded.request, expires_at = excluded.expires_at, answer = null, etag = null"
      " where held.expires_at <= pg_catalog.now()",
      {key_, request_},
      true};
}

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

postgres::Statement IdempotencyKey::store(const WriteAnswer& answer) const {
  return {"update fanlight.idempotency_keys set answer = $2, etag = $3 where key = $1",
          {key_, answer.json, answer.etag},
          true};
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
