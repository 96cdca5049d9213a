#pragma once

#include "base/json/json_writer.h"
#include "net/http/http_server.h"
#include "protocols/services.h"

namespace fanlight::protocols {

using DescribeClient = std::function<JsonText(const identity::Client& client)>;

// A connection as the backend API lists it.
[[nodiscard]] JsonText connection_json(const identity::Client& client);

// Answers with the `count` and the list of the user's `connections` on this node, on any worker's thread.
void list_own_connections(identity::Directory& directory, const std::string& uid, DescribeClient describe,
                          Callback<std::string> done);

// Answers with the user's connections on all nodes.
void send_user_connections(const Services& services, const std::string& uid, const net::HttpReply& reply);

// Lets the other nodes ask for a user's connections on this node. Call it before the cluster starts.
void share_user_connections(cluster::Cluster& cluster, identity::Directory& directory);

}  // namespace fanlight::protocols
