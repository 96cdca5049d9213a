#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"

// What `fanlight check` finds when it tries the services that a configuration names. No trial changes
// anything, and no finding holds a secret.
namespace fanlight::cli {

struct Finding {
  enum class Status : char { ok, warning, error };

  Status status = Status::ok;
  std::string subject;  // such as "database" or "collection notes"
  std::string message;
  std::string mend;  // empty if there is no advice
};

using Findings = std::vector<Finding>;

// The advice (`mend`) for any failure whose text contains `symptom`.
struct KnownFailure {
  std::string_view symptom;
  std::string_view mend;
};

// Makes an error finding with the advice of the first known failure that matches. The last of `known` should
// have an empty symptom, so that one always matches.
[[nodiscard]] inline Finding diagnose(std::string subject, std::string failure,
                                      std::span<const KnownFailure> known) {
  const auto match = std::ranges::find_if(known, [&failure](const KnownFailure& each) {
    return failure.find(each.symptom) != std::string::npos;
  });
  return {Finding::Status::error, std::move(subject), std::move(failure),
          match == known.end() ? "" : std::string{match->mend}};
}

// Each adds nothing if the configuration does not use its service.
void try_database(const config::Config& config, Findings& findings);
void try_redis(const config::ClusterConfig& config, Findings& findings);
void try_key_url(const config::AuthConfig& config, Findings& findings);

}  // namespace fanlight::cli
