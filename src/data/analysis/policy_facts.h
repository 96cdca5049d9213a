#pragma once

#include "data/schema/schema.h"

namespace fanlight::data {

[[nodiscard]] bool is_bound_by_policies(const Table& table, const Role& role);

// The policies for reading that bind the role.
[[nodiscard]] std::vector<const Policy*> policies_for(const Table& table, const Role& role);

// The result points into `table`, which must outlive it.
[[nodiscard]] PolicyFacts policy_facts(const Catalog& catalog, const Table& table, const Role& role);

// Whether the role may read the table, and no policy binds it.
[[nodiscard]] bool sees_every_row(const Table& table, const Role& role);

}  // namespace fanlight::data
