#pragma once

#include "data/write/write_work.h"

namespace fanlight::data::parsing {

// The work of a create, an update or a delete, single or in bulk, or of a batch of them. Throws a Refusal.
[[nodiscard]] WriteWorkPtr parse_row_work(const SchemaPtr& schema, const WriteRequest& request,
                                          const identity::SqlIdentity& identity);

}  // namespace fanlight::data::parsing
