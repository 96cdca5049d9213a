#pragma once

#include <optional>
#include <string>

#include "data/query/request.h"
#include "identity/access/sql_identity.h"

namespace fanlight::data {

// A write's Idempotency-Key in fanlight.idempotency_keys. Its statements run as the login, in the write's own
// transaction, so the key is there exactly if the write is.
class IdempotencyKey {
 public:
  IdempotencyKey(const identity::SqlIdentity& identity, const WriteRequest& request);

  // Waits for a running write that has the same key, and takes the key if it is free or has expired.
  [[nodiscard]] postgres::Statement claim() const;

  // After claim(). From its rows, earlier_answer() gives nothing if the key is now ours.
  [[nodiscard]] postgres::Statement look_up() const;
  [[nodiscard]] static std::optional<Result<WriteAnswer, DataError>> earlier_answer(
      const postgres::Rows& rows);

  [[nodiscard]] postgres::Statement store(const WriteAnswer& answer) const;

  // One boolean: whether there is a table to prune.
  [[nodiscard]] static postgres::Statement may_prune();
  [[nodiscard]] static postgres::Statement prune(int max_keys);

 private:
  std::string key_;
  std::string request_;
};

}  // namespace fanlight::data
