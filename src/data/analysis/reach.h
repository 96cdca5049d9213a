#pragma once

#include <string>

#include "data/schema/schema.h"

namespace fanlight::data {

enum class Traced : char { reads, writes };

struct TracedReach {
  Reach reach;
  std::string digest;  // of the table, and of every table, function and owner met on the way
};

[[nodiscard]] TracedReach trace_reach(const Catalog& catalog, const Table& table,
                                      Traced traced = Traced::reads);

[[nodiscard]] TracedReach trace_reach(const Catalog& catalog, const Uses& of_query);

// Whether a write's policies, checks, defaults and foreign keys decide on each row as they would if it came
// alone. A quota that counts the table's rows, for one, would not see the others of its own statement.
[[nodiscard]] bool has_independent_rows(const Catalog& catalog, const Table& table, const Reach& of_writes);

}  // namespace fanlight::data
