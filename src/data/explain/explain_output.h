#pragma once

#include "data/explain/explanation.h"

namespace fanlight::data {

// For a terminal, with control characters escaped.
[[nodiscard]] std::string explanation_text(const Explanation& explanation);

[[nodiscard]] std::string explanation_json(const Explanation& explanation);

}  // namespace fanlight::data
