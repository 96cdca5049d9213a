#pragma once

#include "net/http/http_server.h"
#include "protocols/services.h"

namespace fanlight::protocols {

// Answers with the user's connections on all nodes.
void send_user_connections(const Services& services, const std::string& uid, const net::HttpReply& reply);

// Lets the other nodes ask for a user's connections on this node. Call it before the cluster starts.
void share_user_connections(cluster::Cluster& cluster, identity::Directory& directory);

}  // namespace fanlight::protocols
