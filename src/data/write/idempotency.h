#pragma once

#include <optional>
#include <string>

#include "data/query/request.h"
#include "identity/access/sql_identity.h"

namespace fanlight::data {

// A write's Idempotency-Key in fanlight.idempotency_keys. Its statements run as the login role, in the
// write's own transaction, so the key is stored if and only if the write commits.
class IdempotencyKey {
 public:
  IdempotencyKey(const identity::SqlIdentity& identity, const WriteRequest& request);

  // Waits for a running write that has the same key, and takes the key if it is free or has expired.
  [[nodiscard]] postgres::Statement claim() const;

  // Run this after claim(), and pass its rows to earlier_answer(). That returns nullopt if this write now
  // holds the key.
  [[nodiscard]] postgres::Statement look_up() const;
  [[nodiscard]] static std::optional<Result<WriteAnswer, DataError>> earlier_answer(
      const postgres::Rows& rows);

  [[nodiscard]] postgres::Statement store(const WriteAnswer& answer) const;

  // Selects one boolean: whether there is a table of keys to prune.
  [[nodiscard]] static postgres::Statement may_prune();
  [[nodiscard]] static postgres::Statement prune(int max_keys);

 private:
  std::string key_;
  std::string request_;
};

}  // namespace fanlight::data
