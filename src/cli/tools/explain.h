#pragma once

#include "data/explain/explain.h"

namespace fanlight::cli {

// Needs no running server. If the read fails, it prints the explanation and fails too.
[[nodiscard]] Result<void> run_explain(const config::Config& config, const data::ExplainRequest& request,
                                       bool wants_json);

}  // namespace fanlight::cli
