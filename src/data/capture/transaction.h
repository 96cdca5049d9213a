#pragma once

#include <string_view>

#include "drivers/postgres/statement.h"

namespace fanlight::data {

// Begins a transaction that no setting of the login can disturb. It is READ COMMITTED, because a
// SERIALIZABLE reader could abort the application's writers, and its commit waits for no standby.
[[nodiscard]] postgres::Batch begin_capture_transaction(bool may_write);
[[nodiscard]] postgres::Batch end_capture_transaction(postgres::Batch batch);

// Wraps the statements in a whole capture transaction. For statements whose rows are not needed.
[[nodiscard]] postgres::Batch capture_transaction(postgres::Batch statements, bool may_write);

[[nodiscard]] postgres::Oid to_oid(std::string_view text);

}  // namespace fanlight::data
