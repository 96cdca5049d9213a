#include "server/node.h"

#include <algorithm>

#include "base/monitoring/log.h"
#include "net/resources.h"
#include "protocols/console/routes.h"
#include "protocols/control/connections.h"
#include "server/cluster_wiring.h"

namespace fanlight::server {
namespace {

// Leaves some descriptors over, so that a full server can still say so and answer its health checks.
size_t count_descriptors_for_clients(const config::ServerConfig& config) {
  const size_t open_files = net::raise_open_file_limit();
  const size_t room = open_files - std::min(open_files / 2, 64 + 8 * config.threads);
  if (room < config.max_connections) {
    log::warning(
        "the open-file limit of {} caps connections at {}, below server.max_connections ({}); raise it with "
        "ulimit -n or LimitNOFILE",
        open_files, room, config.max_connections);
  }
  return room;
}

bool is_installing(const data::DataService& database, const channels::ChannelBackends& channels) {
  const data::Installation installation = database.installation();
  return installation == data::Installation::under_way ||
         (installation == data::Installation::done && !channels.has_tried_outbox());
}

}  // namespace

Node::Node(const config::Config& config)
    : descriptors_for_clients{count_descriptors_for_clients(config.server)},
      connection_limit{std::min(descriptors_for_clients, config.server.max_connections)},
      subscription_memory{config.server.max_subscription_memory / 2, "server.max_subscription_memory"},
      quotas{identity::DataRate{config.rate_limit}},
      identity_service{identity_thread.loop(), config},
      channels{stores_thread.loop(), config},
      database{config.database.url.empty() ? nullptr : std::make_unique<data::DataService>(config)},
      reports{config, connection_limit, directory, database.get(),
              std::bind_front(&Node::why_unready, this)} {}

Result<void> Node::open(const config::Config& config) {
  const auto enforce = [this](const identity::Revocation& revocation) {
    directory.enforce({revocation.uid, revocation}, [](size_t) {});
  };
  if (auto opened = keys.reload(config.auth); !opened) return opened;
  if (auto opened = channels.open(); !opened) return opened;
  if (auto opened = identity_service.open(enforce); !opened) return opened;
  if (config.cluster.is_on()) {
    net::Loop& loop = cluster_thread.loop();
    cluster = std::make_unique<cluster::Cluster>(loop, channels.make_broker(loop), connection_limit.node(),
                                                 config.cluster.lease, presence);
    retention.emplace(cluster->bus(), config.channels, channels);
    share_user_orders(*cluster, directory);
    protocols::share_user_connections(*cluster, directory);
    protocols::console::share_reports(*cluster, reports);
    if (database) share_own_writes(*cluster, *database);
  }
  webhooks::Webhooks& sender =
      webhooks.emplace(background_thread.loop(), config, presence, cluster.get()).part();
  split_guard.emplace(background_thread.loop(), config, channels, [&sender] { sender.note_departure(); });
  standard_webhooks.emplace(config.webhooks, sender, connection_limit);
  pusher_apps.emplace(config, presence, sender);
  publish_keys.emplace(cluster_thread.loop(), cluster.get(), connection_limit.node());
  return {};
}

void Node::start() {
  identity_thread.start();
  webhooks->part().start();
  background_thread.start();
  stores_thread.start();
  if (database) database->start();
  if (cluster) cluster_thread.start();
  split_guard->wait_for(&cluster::SplitGuard::start);
}

void Node::stop() {
  split_guard->tell(&cluster::SplitGuard::stop);
  if (database) database->stop();
  if (cluster) {
    cluster->leave();
    cluster_thread.stop();
  }
  webhooks->wait_for(&webhooks::Webhooks::finish, webhooks::Webhooks::last_delivery_time);
  background_thread.stop();
  webhooks->part().close();
  stores_thread.stop();
  identity_thread.stop();
}

// They may have half of the descriptors that sockets and streams leave. The upper bound is for their memory.
size_t Node::most_waiting_connections(size_t workers) const {
  constexpr size_t most_in_all = 50'000;
  constexpr size_t least_for_worker = 4;
  const size_t left = descriptors_for_clients - std::min(descriptors_for_clients, connection_limit.in_use());
  return std::max(least_for_worker, std::min(left / 2, most_in_all) / workers);
}

std::string_view Node::why_unready() const {
  if (connection_limit.is_closed()) return "the server is stopping";
  if (database && !database->is_reachable()) return "the database is unavailable";
  if (!channels.is_ready()) return "the channels' store is unavailable";
  if (cluster && !cluster->is_ready()) return "the cluster's backend is unavailable";
  if (database && is_installing(*database, channels))
    return "the installation in the database is not finished";
  if (!keys.is_ready()) return "the identity provider's keys have not been read";
  if (!identity_service.is_ready()) return "the revocations have not been read";
  if (split_guard->part().is_split())
    return "another node uses this database, and the two are not one cluster; see cluster.backend";
  return {};
}

}  // namespace fanlight::server
