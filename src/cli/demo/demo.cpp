#include "cli/demo/demo.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/embedded.h"
#include "base/json/json_writer.h"
#include "base/monitoring/log.h"
#include "cli/demo/demo_board.h"
#include "cli/output.h"
#include "identity/tokens/token.h"
#include "net/http/http_server.h"
#include "net/http/static_files.h"
#include "server/server.h"

namespace fanlight::cli {
namespace {

std::optional<std::string> demo_user(const net::HttpRequest& request) {
  const std::string user = request.parameter("user").value_or("");
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  const auto length = std::ranges::count_if(user, starts_character);
  return length >= 1 && length <= 32 ? std::optional{user} : std::nullopt;
}

net::HttpResponse demo_token(const std::string& secret, const net::HttpRequest& request) {
  const auto user = demo_user(request);
  if (!user) return net::HttpResponse::text(400, "user must be a name of 1 to 32 characters");
  if (identity::is_reserved_uid(*user)) return net::HttpResponse::text(400, identity::reserved_uid_cause);
  const JsonText channels = json_array("demo/*");
  const JsonText claims = json_object("sub", *user, "exp", (wall_now() + 10min).time_since_epoch() / 1s,
                                      "data", true, "subscribe", channels, "publish", channels);
  return net::HttpResponse::json(200, json_object("token", identity::sign_token(claims, secret)));
}

// Without a database the chat is kept in memory, since the demo must leave no data folder behind.
config::ChannelRule demo_chat_rule(bool has_database) {
  constexpr size_t kept_messages = 1000;
  config::ChannelRule rule{.match = *RulePattern::parse("demo/chat")};
  if (has_database) {
    rule.limit = kept_messages;
  } else {
    rule.history = kept_messages;
    rule.history_ttl = 24h;
  }
  return rule;
}

void add_demo_pages(net::Router& router) {
  constexpr std::string_view folder = "demo";
  for (const auto& file : embedded_files()) {
    if (!file.first.starts_with(folder) || file.first.ends_with(".sql")) continue;
    const std::string_view path = file.first.substr(folder.size());
    router.get(std::string{path == "/index.html" ? "/" : path}, [&file](const net::HttpRequest&) {
      return net::HttpResponse::of(200, net::content_type_of(file.first), std::string{file.second})
          .with("Content-Security-Policy", "default-src 'self'")
          .with("Cache-Control", "no-cache");
    });
  }
}

}  // namespace

Result<void> run_demo(const std::string& host, size_t port, const std::string& database_url) {
  config::Config config{.server = {.host = host, .port = port, .max_connections = 500},
                        .auth = {.secret = to_hex(random_bytes(32))}};
  const bool has_board = !database_url.empty();
  config.channels.push_back(demo_chat_rule(has_board));
  config.rebase.heartbeat = 10s;
  if (has_board) {
    if (auto installed = install_board(database_url, config); !installed) return installed;
    // The demo notices other servers through the database alone, and so leaves no data folder behind.
    config.server.data_dir.clear();
  } else {
    // The demo must ignore any server whose data folder is here, and leave no folder behind.
    config.cluster.backend = config::ClusterConfig::Backend::none;
  }
  config.server.control_token = to_hex(random_bytes(16));
  // Printed on standard output, since secrets must stay out of the log.
  std::ignore =
      print_line("The console is at /console, and its control token is " + config.server.control_token);
  log::info("the demo is starting; open its address in two browser windows, and stop it with Ctrl-C");
  return server::serve(config, [&](net::Router& router) {
    add_demo_pages(router);
    router.get("/demo/token", std::bind_front(demo_token, config.auth.secret));
    router.get("/demo/features", [has_board](const net::HttpRequest&) {
      return net::HttpResponse::json(200, json_object("board", has_board));
    });
  });
}

}  // namespace fanlight::cli
