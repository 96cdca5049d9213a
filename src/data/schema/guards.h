#pragma once

#include <string>

#include "data/schema/schema.h"

// Boolean SQL expressions by which a transaction finds out that a migration has outdated the schema. DDL
// writes a new version of a catalog row, so they compare the rows' xmin with those that the schema was built
// from.
namespace fanlight::data {

// See Source::rules_guard.
[[nodiscard]] std::string rules_guard(const Catalog& catalog, const Reach& reach, const Table& own);

// See Source::write_rules_guard.
[[nodiscard]] std::string write_rules_guard(const Catalog& catalog, const Reach& of_writes, const Table& own);

// A condition that is true while no hidden column has been renamed. It starts with ` and`, so that it can be
// appended to either guard above. Empty if no column is hidden.
[[nodiscard]] std::string and_hidden_stay_hidden(const Table& table,
                                                 const std::set<postgres::HiddenColumn>& hidden);

}  // namespace fanlight::data
