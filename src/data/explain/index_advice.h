#pragma once

#include <string>
#include <vector>

#include "base/json/json.h"
#include "data/query/query.h"

// Finds, in a query's plans, the scans and sorts that an index would spare.
namespace fanlight::data {

// A statement that returns one value: the plan of `statement`.
[[nodiscard]] postgres::Statement plan_statement(const postgres::Statement& statement);

// The size and the indexes of each table that the query may read.
[[nodiscard]] postgres::Statement storage_statement(const Query& query);

// Suggests CREATE INDEX statements, from the results of storage_statement() and plan_statement().
[[nodiscard]] std::vector<std::string> missing_indexes(const Catalog& catalog, const Query& query,
                                                       const postgres::Rows& storage,
                                                       const std::vector<Json>& plans);

}  // namespace fanlight::data
