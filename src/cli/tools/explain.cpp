#include "cli/tools/explain.h"

#include "cli/output.h"
#include "data/explain/explain_output.h"

namespace fanlight::cli {

Result<void> run_explain(const config::Config& config, const data::ExplainRequest& request, bool wants_json) {
  const auto explanation = data::explain(config, request);
  if (!explanation) return fail(explanation.error());
  auto printed =
      print_line(wants_json ? data::explanation_json(*explanation) : data::explanation_text(*explanation));
  return explanation->cost ? printed : fail(data::failure_text(explanation->cost.error()));
}

}  // namespace fanlight::cli
