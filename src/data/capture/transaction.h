#pragma once

#include <cstddef>
#include <string_view>

#include "drivers/postgres/statement.h"

namespace fanlight::data {

// The batch as one transaction that no setting of the login can disturb. It is READ COMMITTED, because a
// SERIALIZABLE reader could abort the application's writers, and its commit waits for no standby.
[[nodiscard]] postgres::Batch capture_transaction(postgres::Batch statements, bool may_write);

// Where the results of `statements` begin.
inline constexpr size_t first_capture_result = 2;

[[nodiscard]] postgres::Oid to_oid(std::string_view text);

}  // namespace fanlight::data
