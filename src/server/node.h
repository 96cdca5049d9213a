#pragma once

#include <memory>

#include "channels/channel_backends.h"
#include "channels/presence/presence_board.h"
#include "cluster/cluster.h"
#include "cluster/key_ledger.h"
#include "cluster/overlap/split_guard.h"
#include "cluster/shared_retention.h"
#include "data/data_service.h"
#include "identity/clients/connection_limit.h"
#include "identity/clients/directory.h"
#include "identity/clients/quotas.h"
#include "identity/keys/key_ring.h"
#include "protocols/console/reports.h"
#include "protocols/pusher/apps.h"
#include "webhooks/standard_webhooks.h"

namespace fanlight::server {

// Everything that the workers share. Its threads start after the workers are made, and stop before they are
// destroyed.
struct Node {
  [[nodiscard]] static Result<std::unique_ptr<Node>> open(const config::Config& config);

  explicit Node(const config::Config& config);

  // It returns when nodes that share the database or the data folder know of this one.
  void start() const;
  void stop() const;

  // Why the node is not ready, or empty if it is. The text is public, so details that name hosts and users go
  // only to the log.
  [[nodiscard]] std::string_view why_unready() const;

  identity::ConnectionLimit connection_limit;
  identity::Quotas quotas;
  std::unique_ptr<identity::KeyRing> keys;
  std::unique_ptr<identity::IdentityService> identity_service;
  std::unique_ptr<identity::Directory> directory;
  std::unique_ptr<cluster::KeyLedger> publish_keys;
  channels::PresenceBoard presence;
  std::unique_ptr<channels::ChannelBackends> channels;
  std::unique_ptr<data::DataService> database;  // null if there is none
  std::unique_ptr<protocols::console::Reports> reports;
  std::unique_ptr<cluster::Cluster> cluster;            // null for a lone node
  std::unique_ptr<cluster::SharedRetention> retention;  // null for a lone node
  std::unique_ptr<cluster::SplitGuard> split_guard;
  std::unique_ptr<webhooks::Webhooks> webhooks;
  std::unique_ptr<webhooks::StandardWebhooks> standard_webhooks;
  std::unique_ptr<protocols::pusher::Apps> pusher_apps;
};

}  // namespace fanlight::server
