#pragma once

#include "cluster/cluster.h"
#include "data/data_service.h"
#include "identity/clients/directory.h"

// What the parts of a node tell their counterparts on other nodes. All of it is set up before the node
// starts.
namespace fanlight::server {

void share_user_orders(cluster::Cluster& cluster, identity::Directory& directory);

// Tells the other nodes which tables this node has written to. They need that for tables that capture does
// not cover.
void share_own_writes(cluster::Cluster& cluster, data::DataService& database);

}  // namespace fanlight::server
