#pragma once

#include "data/explain/explanation.h"
#include "data/live/subscriptions/shape.h"

namespace fanlight::data {

// Says how each step (skip, share, probe and read) applies to a valid query under a database role.
// `has_policy_clause` tells whether the policies gave this identity a list of values to be routed by.
[[nodiscard]] std::vector<Explanation::Step> step_verdicts(const Shape& shape, const Catalog& catalog,
                                                           const std::string& role, bool has_policy_clause);

}  // namespace fanlight::data
