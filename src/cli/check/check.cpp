#include "cli/check/check.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "base/text.h"
#include "channels/retention/retention.h"
#include "cli/check/finding.h"
#include "cli/init/dev_server.h"
#include "cli/output.h"
#include "drivers/redis/stream.h"
#include "identity/keys/public_key.h"
#include "server/reload.h"

namespace fanlight::cli {
namespace {

constexpr std::string_view config_subject = "config";

std::string_view status_name(Finding::Status status) {
  constexpr std::array<std::string_view, 3> names{"ok", "warning", "error"};
  return names.at(static_cast<size_t>(status));
}

std::string finding_text(const Finding& finding) {
  return fmt::format("{}: {}{}{}", status_name(finding.status),
                     finding.subject == config_subject ? "" : escape_controls(finding.subject) + ": ",
                     escape_controls(finding.message),
                     finding.mend.empty() ? "" : "\n  -> " + escape_controls(finding.mend));
}

JsonText finding_json(const Finding& finding) {
  return json_object("status", status_name(finding.status), "subject", escape_controls(finding.subject),
                     "message", escape_controls(finding.message), "mend",
                     null_if_empty(escape_controls(finding.mend)));
}

Result<void> read_named_files(const config::Config& config) {
  if (const auto keys = identity::read_key_file(config.auth.key_file); !keys) return fail(keys.error());
  if (const auto tls = server::load_certificate(config.server); !tls) return fail(tls.error());
  if (const auto redis = redis::RedisTarget::of(config.cluster); !redis)
    return fail(escape_controls(redis.error()));
  return {};
}

// Checks that server.data_dir can be written. Without a database, revocations and retained channels are kept
// there.
void try_data_dir(const config::Config& config, Findings& findings) {
  if (!config.database.url.empty() || config.cluster.is_on()) return;
  std::error_code ignored;
  std::filesystem::path nearest = std::filesystem::absolute(config.server.data_dir);
  while (!std::filesystem::exists(nearest, ignored)) nearest = nearest.parent_path();
  if (::access((nearest / ".").c_str(), W_OK) == 0) return;
  const std::string cause = std::generic_category().message(errno);
  findings.push_back(
      {channels::retains_channels(config) ? Finding::Status::error : Finding::Status::warning,
       "server.data_dir", fmt::format("cannot write in {}: {}", nearest.string(), cause),
       "name a folder that the server's user may write, for revocations and retained channels"});
}

// Warns if a development server could hand out the config file. That file, if there is one, is the first of
// `sources`.
void find_exposure(const config::LoadedConfig& loaded, Findings& findings) {
  std::error_code ignored;
  if (loaded.sources.empty() || !std::filesystem::is_regular_file(loaded.sources.front(), ignored)) return;
  if (auto exposure = dev_server_exposure(loaded.sources.front()))
    findings.push_back({Finding::Status::warning, "config file", std::move(*exposure), dev_server_remedy});
}

// Fails with the configuration's own problems, one to a line.
Result<Findings> gather_findings(const std::string& config_path, bool is_offline) {
  const auto loaded = config::load_config(config_path);
  if (!loaded) return fail(loaded.error());
  const config::Config& config = loaded->config;
  if (const auto files = read_named_files(config); !files) return fail(files.error());
  Findings findings{
      {.subject = std::string{config_subject}, .message = absl::StrJoin(loaded->sources, ", ")}};
  find_exposure(*loaded, findings);
  if (is_offline) return findings;
  // Ignore SIGPIPE, so that a service that hangs up is reported as a finding and does not end the command.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  try_data_dir(config, findings);
  try_database(config, findings);
  try_redis(config.cluster, findings);
  try_key_url(config.auth, findings);
  return findings;
}

Findings config_findings(std::string_view problems) {
  Findings findings;
  for (const std::string_view problem : split(problems, '\n'))
    findings.push_back({Finding::Status::error, std::string{config_subject}, std::string{problem}});
  return findings;
}

}  // namespace

Result<void> run_check(const std::string& config_path, CheckRequest request) {
  const auto gathered = gather_findings(config_path, request.is_offline);
  if (!gathered && !request.wants_json) return fail(gathered.error());
  const Findings findings = gathered ? *gathered : config_findings(gathered.error());
  const auto errors = std::ranges::count(findings, Finding::Status::error, &Finding::status);
  std::string lines;
  for (const Finding& finding : findings) lines += (lines.empty() ? "" : "\n") + finding_text(finding);
  if (request.wants_json)
    lines = json_object("ok", errors == 0, "findings", json_array_of(findings, finding_json));
  auto printed = print_line(lines);
  if (errors == 0) return printed;
  return fail(fmt::format("{} problem{} to mend", errors, errors == 1 ? "" : "s"));
}

}  // namespace fanlight::cli
