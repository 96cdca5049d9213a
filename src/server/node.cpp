#include "server/node.h"

#include <algorithm>

#include "base/log.h"
#include "net/resources.h"
#include "protocols/console/routes.h"
#include "protocols/control/connections.h"
#include "server/cluster_wiring.h"

namespace fanlight::server {
namespace {

// Leaves some descriptors over, so that a full server can still say so and answer its health checks.
size_t most_connections(const config::ServerConfig& config) {
  const size_t open_files = net::raise_open_file_limit();
  const size_t room = open_files - std::min(open_files / 2, 64 + 8 * config.threads);
  if (room < config.max_connections) {
    log::warning(
        "the open-file limit of {} caps connections at {}, below server.max_connections ({}); raise it with "
        "ulimit -n or LimitNOFILE",
        open_files, room, config.max_connections);
  }
  return std::min(room, config.max_connections);
}

bool is_installing(const data::DataService& database, const channels::ChannelBackends& channels) {
  const data::Installation installation = database.installation();
  return installation == data::Installation::under_way ||
         (installation == data::Installation::done && !channels.has_tried_outbox());
}

}  // namespace

Node::Node(const config::Config& config)
    : connection_limit{most_connections(config.server)}, quotas{identity::DataRate{config.rate_limit}} {
  if (!config.database.url.empty()) database = std::make_unique<data::DataService>(config);
  reports = std::make_unique<protocols::console::Reports>(config, connection_limit, database.get(),
                                                          std::bind_front(&Node::why_unready, this));
}

Result<std::unique_ptr<Node>> Node::open(const config::Config& config) {
  auto node = std::make_unique<Node>(config);
  auto keys = identity::KeyRing::open(config.auth);
  if (!keys) return fail(keys.error());
  node->keys = std::move(*keys);
  auto channels = channels::ChannelBackends::open(config);
  if (!channels) return fail(channels.error());
  node->channels = std::move(*channels);
  auto identity_service = identity::IdentityService::open(config);
  if (!identity_service) return fail(identity_service.error());
  node->identity_service = std::move(*identity_service);
  node->directory = std::make_unique<identity::Directory>(*node->identity_service);
  if (config.cluster.is_on()) {
    node->cluster = std::make_unique<cluster::Cluster>(
        config.cluster, node->connection_limit.node(), node->presence,
        [&](net::Loop& loop) { return node->channels->make_broker(loop); });
    node->retention = std::make_unique<cluster::SharedRetention>(node->cluster->loop(), node->cluster->bus(),
                                                                 config.channels, *node->channels);
    share_user_orders(*node->cluster, *node->directory);
    protocols::share_user_connections(*node->cluster, *node->directory);
    protocols::console::share_reports(*node->cluster, *node->reports);
    if (node->database) share_own_writes(*node->cluster, *node->database);
  }
  node->webhooks = std::make_unique<webhooks::Webhooks>(config, node->presence, node->cluster.get());
  node->split_guard = std::make_unique<cluster::SplitGuard>(
      config, *node->channels, std::bind_front(&webhooks::Webhooks::note_departure, node->webhooks.get()));
  node->standard_webhooks =
      std::make_unique<webhooks::StandardWebhooks>(config.webhooks, *node->webhooks, node->connection_limit);
  node->pusher_apps = std::make_unique<protocols::pusher::Apps>(config, node->presence, *node->webhooks);
  node->publish_keys =
      std::make_unique<cluster::KeyLedger>(node->cluster.get(), node->connection_limit.node());
  return node;
}

void Node::start() const {
  identity_service->start([this](const identity::Revocation& revocation) {
    directory->enforce({revocation.uid, revocation}, [](size_t) {});
  });
  keys->start();
  webhooks->start();
  channels->start();
  if (database) database->start();
  if (cluster) cluster->start();
  split_guard->start();
}

void Node::stop() const {
  split_guard->stop();
  if (database) database->stop();
  if (cluster) cluster->stop();
  webhooks->stop();
  channels->stop();
  identity_service->stop();
  keys->stop();
}

std::string_view Node::why_unready() const {
  if (connection_limit.is_closed()) return "the server is stopping";
  if (database && !database->is_reachable()) return "the database is unavailable";
  if (!channels->is_ready()) return "the channels' store is unavailable";
  if (cluster && !cluster->is_ready()) return "the cluster's backend is unavailable";
  if (database && is_installing(*database, *channels))
    return "the installation in the database is not finished";
  if (!keys->is_ready()) return "the identity provider's keys have not been read";
  if (!identity_service->is_ready()) return "the revocations have not been read";
  if (split_guard->is_split())
    return "another node uses this database, and the two are not one cluster; see cluster.backend";
  return {};
}

}  // namespace fanlight::server
