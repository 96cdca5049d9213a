#include "lone_worker.h"

#include <sys/socket.h>

#include <array>
#include <thread>

#include "base/check.h"
#include "fuzz.h"
#include "protocols/control/backend_api.h"
#include "protocols/pusher/routes.h"
#include "protocols/realweb/routes.h"
#include "protocols/rebase/routes.h"
#include "protocols/sse/routes.h"

namespace fanlight::fuzz {
namespace {

// Its thread is stopped once it is ready, so a revocation is read from its request but never stored.
struct ReadyIdentity {
  ReadyIdentity() {
    CHECK(keys.reload(LoneWorker::config().auth).has_value());
    CHECK(service.open([](const identity::Revocation&) {}).has_value());
    thread.start();
    while (!service.is_ready()) std::this_thread::yield();
    thread.stop();
  }

  net::LoopThread thread;
  identity::KeyRing keys{thread.loop()};
  identity::IdentityService service{thread.loop(), LoneWorker::config()};
};

ReadyIdentity& ready_identity() {
  static ReadyIdentity ready;
  return ready;
}

config::ChannelRule rule_for(std::string_view pattern, config::Audience::Kind kind) {
  const config::Audience audience{kind};
  return {.match = *RulePattern::parse(pattern),
          .subscribe = audience,
          .publish = audience,
          .presence = audience};
}

}  // namespace

// The limits are low, so that short inputs reach them.
const config::Config& LoneWorker::config() {
  static const config::Config settings{
      .server = {.threads = 1,
                 .control_token = "control",
                 .trust_loopback = true,
                 .data_dir = "/nonexistent"},
      .auth = {.secret = "secret"},
      .hub = {.history = 3, .max_message_size = 600, .max_channels = 8},
      .channels = {rule_for("room*", config::Audience::Kind::anyone),
                   rule_for("user:{uid}", config::Audience::Kind::signed_in)},
      .realweb = {.max_channels = 3, .messages_per_second = 10},
      .rebase = {.require_auth = false, .max_channels = 3},
      .sse = {.max_channels = 3},
      .pusher = {.messages_per_second = 10},
      .pusher_apps = {{.id = "1",
                       .key = "key",
                       .secret = "secret",
                       .client_events = true,
                       .subscription_counts = true,
                       .watchlists = true,
                       .max_channels = 3,
                       .max_event_size = 100,
                       .max_batch = 3,
                       .max_members = 2,
                       .max_watchlist = 2}}};
  return settings;
}

LoneWorker::LoneWorker()
    : quotas_{identity::DataRate{config().rate_limit}},
      directory_{ready_identity().service},
      authenticator_{loop_, ready_identity().keys},
      credentials_{loop_, config(), authenticator_, ready_identity().service},
      clients_{loop_, config(), ready_identity().service},
      services_{config(),     connection_limit_, quotas_, directory_, ready_identity().service,
                credentials_, clients_,          hub_},
      connections_{loop_, config().server, [this](net::Connection& connection) {
                     return make_http_session(connection, router_, config().server);
                   }} {
  directory_.add(clients_);
  protocols::realweb::add_routes(router_, services_);
  protocols::rebase::add_routes(router_, services_);
  protocols::pusher::add_routes(router_, services_, apps_);
  protocols::sse::add_routes(router_, services_);
  add_backend_routes(router_, services_, publish_keys_);
}

LoneWorker::~LoneWorker() {
  connections_.shut_down(0s, [this] { loop_.stop(); });
  loop_.run();
  serve();
}

Descriptor LoneWorker::connect() {
  std::array<int, 2> ends{};
  require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "there are sockets left");
  connections_.adopt(Descriptor{ends[0]}, true);
  return Descriptor{ends[1]};
}

void LoneWorker::serve() {
  for (int turn = 0; turn < 3; ++turn) {
    loop_.post([this] { loop_.stop(); });
    loop_.run();
  }
}

}  // namespace fanlight::fuzz
