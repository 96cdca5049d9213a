#include "server/server.h"

#include <sched.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <thread>

#include "base/monitoring/log.h"
#include "config/loading/reloading.h"
#include "identity/tokens/ring_authenticator.h"
#include "net/http/configured_routes.h"
#include "net/resources.h"
#include "net/sockets/connection_set.h"
#include "net/sockets/listener.h"
#include "protocols/console/routes.h"
#include "protocols/control/backend_api.h"
#include "protocols/control/monitoring.h"
#include "protocols/pusher/routes.h"
#include "protocols/realweb/routes.h"
#include "protocols/rebase/routes.h"
#include "protocols/rest/routes.h"
#include "protocols/sse/routes.h"
#include "server/node.h"
#include "server/reload.h"

// The one place that wires the parts together.
namespace fanlight::server {
namespace {

constexpr auto shutdown_grace = 5s;

// Everything that one thread owns.
struct Worker {
  Worker(config::Config settings, Node& node)
      : config{std::move(settings)},
        authenticator{loop, node.keys},
        credentials{loop, config, authenticator, node.identity_service},
        clients{loop, config, node.identity_service},
        access{loop, config, node.database.get()},
        broker{node.channels.make_broker(loop)},
        hub{loop, config.hub, *broker, node.presence, access, node.subscription_memory},
        data{node.database ? std::make_unique<data::DataClient>(loop, *node.database) : nullptr},
        services{config,
                 node.connection_limit,
                 node.quotas,
                 node.directory,
                 node.identity_service,
                 credentials,
                 clients,
                 hub,
                 data.get(),
                 node.cluster.get(),
                 std::bind_front(&Node::why_unready, &node)},
        waiting{loop, std::bind_front(&Node::most_waiting_connections, &node, config.server.threads)},
        connections{loop, config.server, [this](net::Connection& connection) {
                      return net::make_http_session(connection, router, config.server, &waiting);
                    }} {
    node.directory.add(clients);
    node.standard_webhooks->follow(clients);
    protocols::realweb::add_routes(router, services);
    protocols::rebase::add_routes(router, services);
    protocols::pusher::add_routes(router, services, *node.pusher_apps);
    if (data) protocols::rest::add_routes(router, services);
    protocols::add_monitoring_routes(router, services);
    router.set_fallbacks(net::configured_routes(config.routes, connections));
    protocols::sse::add_routes(router, services);
    protocols::add_backend_routes(router, services, *node.publish_keys);
    protocols::console::add_routes(router, services, access, node.reports);
  }

  void take(const Reloader::Update& update) {
    config::take_reloadable(config, update.config);
    if (update.has_new_channel_rules) {
      access.note_new_rules();
      connections.announce_new_channel_rules();
    }
    if (update.tls) connections.require_tls(*update.tls);
    if (update.has_new_routes)
      router.set_fallbacks(net::configured_routes(update.config.routes, connections));
  }

  config::Config config;  // its own copy, so that a reload needs no lock
  net::Loop loop;
  identity::RingAuthenticator authenticator;
  identity::CredentialChecker credentials;
  identity::Clients clients;
  identity::ConfiguredAccess access;
  std::unique_ptr<channels::Broker> broker;
  channels::Hub hub;
  std::unique_ptr<data::DataClient> data;
  protocols::Services services;
  net::Router router;
  net::WaitingConnections waiting;
  net::ConnectionSet connections;
};

size_t usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

class Server : Pinned {
 public:
  Server(const config::Config& config, const std::optional<net::TlsContext>& tls, Node& node,
         const std::function<void(net::Router&)>& add_routes)
      : node_{node}, has_tls_{tls.has_value()}, drain_time_{config.drain_time()} {
    while (workers_.size() < config.server.threads) {
      Worker& worker = workers_.emplace_back(config, node);
      if (tls) worker.connections.require_tls(*tls);
      if (add_routes) add_routes(worker.router);
    }
  }

  // The calling thread becomes the first worker, which also accepts for all.
  void run(Descriptor socket, Reloader* reloader) {
    net::Loop& first = workers_.front().loop;
    listener_.emplace(first, std::move(socket), std::bind_front(&Server::hand_out, this));
    const net::SignalWatch on_terminate{first, SIGTERM, [this] { scope_.spawn(drain()); }};
    const net::SignalWatch on_interrupt{first, SIGINT, [this] { scope_.spawn(stop()); }};
    std::optional<net::SignalWatch> on_hang_up;
    if (reloader != nullptr) on_hang_up.emplace(first, SIGHUP, [this, reloader] { reload(*reloader); });
    std::vector<std::jthread> threads;
    for (size_t index = 1; index < workers_.size(); ++index)
      threads.emplace_back(&net::Loop::run, &workers_[index].loop);
    log::info("listening on {}://{} with {} worker{}", has_tls_ ? "https" : "http", listener_->address(),
              workers_.size(), threads.empty() ? "" : "s");
    node_.start();
    first.run();
    threads.clear();
    node_.stop();
  }

 private:
  using Step = std::function<void(Worker&, Task done)>;

  void hand_out(Descriptor socket, bool from_loopback) {
    Worker& worker = workers_[accepted_++ % workers_.size()];
    worker.loop.post([&worker, socket = std::move(socket), from_loopback]() mutable {
      worker.connections.adopt(std::move(socket), from_loopback);
    });
  }

  void reload(Reloader& reloader) {
    auto read = listener_ ? reloader.reload(node_.keys) : std::nullopt;
    if (!read) return;
    const auto update = std::make_shared<const Reloader::Update>(std::move(*read));
    // The summary is logged when the last part has let go of this.
    const std::shared_ptr<void> in_progress{nullptr, [update](void*) { log::info("{}", update->summary); }};
    if (node_.database && (update->has_new_collections || update->has_new_channel_rules))
      node_.database->reload(update->config, [in_progress] {});
    if (update->has_new_channel_rules) node_.channels.take_rules(update->config.channels, [in_progress] {});
    for (Worker& worker : workers_)
      worker.loop.post([&worker, update, in_progress] { worker.take(*update); });
  }

  // For the first fifth of the drain time only /readyz fails, so that a balancer sends nobody back here. A
  // second signal ends the wait.
  Async<> drain() {
    if (drain_time_ > 0ms && !node_.connection_limit.is_closed()) {
      log::info("draining");
      node_.connection_limit.close();
      co_await workers_.front().loop.sleep(drain_time_ / 5);
      const Step close_in_turn = [time = drain_time_ - drain_time_ / 5](Worker& worker, Task done) {
        worker.connections.drain(time, std::move(done));
      };
      co_await on_all_workers(close_in_turn);
    }
    co_await stop();
  }

  // No worker closes a connection before all have stopped taking requests, so that every message that was
  // acknowledged reaches its subscribers first.
  Async<> stop() {
    if (!listener_) co_return;
    log::info("stopping");
    listener_.reset();
    const Step stop_input = [](Worker& worker, Task done) {
      worker.connections.stop_input();
      // Posted, so that it runs after the publishes that have been read and wait for their access check.
      worker.loop.post(
          [&worker, done = std::move(done)]() mutable { worker.loop.at_turn_end(std::move(done)); });
    };
    co_await on_all_workers(stop_input);
    for (Worker& worker : workers_) {
      worker.loop.post(
          [&worker] { worker.connections.shut_down(shutdown_grace, [&worker] { worker.loop.stop(); }); });
    }
  }

  // Runs the step on each worker's thread, and ends when all of them have run their tasks.
  Async<> on_all_workers(const Step& step) {
    std::deque<Pending<>> answers;
    for (Worker& worker : workers_) {
      Task done = workers_.front().loop.answering(Task{answers.emplace_back().callback()});
      worker.loop.post([step, &worker, done = std::move(done)]() mutable { step(worker, std::move(done)); });
    }
    for (Pending<>& answer : answers) co_await answer;
  }

  Node& node_;
  bool has_tls_;
  std::deque<Worker> workers_;
  std::optional<net::Listener> listener_;
  Duration drain_time_;
  size_t accepted_ = 0;
  Scope scope_;
};

void note_shadowed_sockets(const config::Config& config) {
  const auto is_shadowed = [&config](const config::RouteConfig& route) {
    return !route.upstreams.empty() && route.path == config.rebase.path;
  };
  if (config.rebase.enabled && std::ranges::any_of(config.routes, is_shadowed))
    log::info("WebSockets at exactly {} are Fanlight's own, and are not passed on; rebase.path moves them",
              config.rebase.path);
}

Result<void> open_and_run(const config::Config& config, const std::set<std::string>& given,
                          const std::function<void(net::Router&)>& add_routes, Reloader* reloader) {
  net::keep_some_freed_memory();
  const auto tls = load_certificate(config.server);
  if (!tls) return fail(tls.error());
  note_shadowed_sockets(config);
  auto socket = net::Listener::open(config.server.host, config.server.port);
  if (!socket) return fail(socket.error());
  // A closed standard error must not end the server.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  config::Config settled = config;
  if (settled.server.threads == 0) settled.server.threads = usable_cores();
  config::fit_to_memory(settled, given, std::min(net::memory_limit(), net::machine_memory()));
  Node node{settled};
  if (auto opened = node.open(settled); !opened) return opened;
  Server{settled, *tls, node, add_routes}.run(std::move(*socket), reloader);
  return {};
}

}  // namespace

Result<void> serve(const config::Config& config, const std::function<void(net::Router&)>& add_routes) {
  return open_and_run(config, {}, add_routes, nullptr);
}

Result<void> run_serve(const std::string& config_path) {
  // A SIGHUP that comes before the server runs must not end it.
  std::ignore = std::signal(SIGHUP, SIG_IGN);
  return config::load_config(config_path).and_then([&config_path](const config::LoadedConfig& loaded) {
    Reloader reloader{config_path, loaded};
    return open_and_run(loaded.config, loaded.given, {}, &reloader);
  });
}

}  // namespace fanlight::server
