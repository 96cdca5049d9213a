#include "cli/init/init.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/descriptor.h"
#include "base/json/json_writer.h"
#include "base/text.h"
#include "cli/init/dev_server.h"
#include "cli/init/init_survey.h"
#include "cli/output.h"

namespace fanlight::cli {
namespace {

constexpr std::string_view starter_config =
    R"(# Fanlight's settings. `fanlight check --reference` lists them all.
# This file holds secrets: keep it out of version control, and out of any folder that is served.

[server]
host = "127.0.0.1"  # "0.0.0.0" to let other machines connect
port = 8080
# Your backend sends this as a bearer token when it publishes over HTTP, and Prometheus for /metrics.
control_token = "{control_token}"
# Web pages that may connect. Without a list, only pages of this server's own host may.
# allowed_origins = ["https://example.com", "http://localhost:5173"]

[auth]
# Your backend signs its users' tokens (HS256 JWTs) with this. `fanlight token` signs one by hand.
secret = "{secret}"

[hub]
# Channels that anyone may read without a token.
# public_channels = ["news/*"]
# What is kept of each channel, for clients that come back after a dropped connection.
history = 100
history_ttl = "5m"

# A token with subscribe or publish lists gets just those channels. Any other goes by rules like these.
# [[channels]]
# match = "chat:*"
# subscribe = "signed_in"
# publish = "signed_in"

# [[channels]]
# match = "inbox:{{uid}}"
# subscribe = "signed_in"

# Static files, from a folder beside this file.
# [[routes]]
# path = "/"
# root = "public"
)";

Result<void> create_private_file(const std::string& path, const std::string& text) {
  const std::string shown = escape_controls(path);
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0 && errno == EEXIST)
    return fail(fmt::format("{} already exists, and was left as it is", shown));
  if (file < 0) return fail(fmt::format("cannot create {}: {}", shown, errno_text()));
  const bool written = dprintf(file, "%s", text.c_str()) >= 0;
  if (close(file) != 0 || !written) {
    const std::string cause = errno_text();
    unlink(path.c_str());
    return fail(fmt::format("cannot write {}: {}", shown, cause));
  }
  return {};
}

std::string init_report(const InitRequest& request, const TableListing& listing) {
  const std::string shown = escape_controls(request.path);
  if (request.wants_json)
    return json_object("path", shown, "role", listing.role, "collections", listing.collections);
  std::string report = fmt::format("wrote {}; start the server with `fanlight serve{}`", shown,
                                   request.path == config::local_config_path ? "" : " " + shown);
  if (request.database_url.empty()) return report;
  report +=
      fmt::format("\n{} of {} tables are collections; {}", listing.collections.size(), listing.table_count,
                  listing.role ? "users' queries run as the role " + escape_controls(*listing.role)
                               : "set database.role first, as the file explains");
  if (listing.role && listing.collections.empty())
    report +=
        "\n`fanlight setup --policy TABLE --where COLUMN=uid` prints the migration that prepares a table";
  return report;
}

}  // namespace

Result<void> run_init(const InitRequest& request) {
  if (const auto exposure = dev_server_exposure(request.path))
    return fail(fmt::format("{}; {}", *exposure, dev_server_remedy));
  const Result<TableListing> listing =
      request.database_url.empty() ? TableListing{} : survey_database(request.database_url);
  if (!listing) return fail(listing.error());
  const std::string text = fmt::format(starter_config, fmt::arg("secret", to_hex(random_bytes(32))),
                                       fmt::arg("control_token", to_hex(random_bytes(24))));
  return create_private_file(request.path, text + listing->settings).and_then([&] {
    return print_line(init_report(request, *listing));
  });
}

}  // namespace fanlight::cli
