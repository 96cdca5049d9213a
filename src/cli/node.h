#pragma once

#include <memory>

#include "auth/key_ring.h"
#include "brokers/channel_backends.h"
#include "clients/census.h"
#include "clients/directory.h"
#include "clients/quotas.h"
#include "cluster/cluster.h"
#include "cluster/key_ledger.h"
#include "cluster/shared_retention.h"
#include "cluster/split_guard.h"
#include "hub/presence_board.h"
#include "live/database.h"
#include "protocols/console/reports.h"
#include "protocols/pusher/apps.h"
#include "webhooks/standard_webhooks.h"

namespace fanlight {

// Everything that the workers share. Its threads start after the workers are made, and stop before they are
// destroyed.
struct Node {
  [[nodiscard]] static Result<std::unique_ptr<Node>> open(const Config& config);

  explicit Node(const Config& config);

  // It returns when nodes that share the database or the data folder know of this one.
  void start() const;
  void stop() const;

  // Empty if it is ready. Anyone may ask, so the details, which name hosts and users, are only in the log.
  [[nodiscard]] std::string_view why_unready() const;

  Census census;
  Quotas quotas;
  std::unique_ptr<KeyRing> keys;
  std::unique_ptr<Authority> authority;
  std::unique_ptr<Directory> directory;
  std::unique_ptr<KeyLedger> publish_keys;
  PresenceBoard presence;
  std::unique_ptr<ChannelBackends> channels;
  std::unique_ptr<Database> database;  // null if there is none
  std::unique_ptr<console::Reports> reports;
  std::unique_ptr<Cluster> cluster;            // null for a lone node
  std::unique_ptr<SharedRetention> retention;  // likewise
  std::unique_ptr<SplitGuard> split_guard;
  std::unique_ptr<Webhooks> webhooks;
  std::unique_ptr<StandardWebhooks> standard_webhooks;
  std::unique_ptr<pusher::Apps> pusher_apps;
};

}  // namespace fanlight
