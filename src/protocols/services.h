#pragma once

#include "channels/hub/hub.h"
#include "cluster/cluster.h"
#include "config/config.h"
#include "data/data_client.h"
#include "identity/clients/connection_limit.h"
#include "identity/clients/credential_checker.h"
#include "identity/clients/directory.h"
#include "identity/clients/quotas.h"
#include "identity/clients/refusals.h"

// Protocols turn bytes into calls and events into bytes. They hold no channel or access logic.
namespace fanlight::protocols {

// For a 503, when a call needed every node.
inline constexpr std::string_view node_did_not_answer =
    "a node of the cluster did not answer; repeat the call";

// What one worker offers its protocols. All of it outlives the worker's connections.
struct Services {
  const config::Config& config;
  identity::ConnectionLimit& connection_limit;
  identity::Quotas& quotas;
  identity::Directory& directory;
  identity::IdentityService& identity_service;
  identity::CredentialChecker& credentials;
  identity::Clients& clients;
  channels::Hub& hub;
  data::DataClient* data = nullptr;     // null if there is no database
  cluster::Cluster* cluster = nullptr;  // null for a lone node
  std::function<std::string_view()> why_unready;

  [[nodiscard]] net::Loop& loop() const { return clients.loop(); }
};

}  // namespace fanlight::protocols
