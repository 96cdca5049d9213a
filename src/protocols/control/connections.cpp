#include "protocols/control/connections.h"

#include <mutex>

#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "protocols/control/gather.h"

namespace fanlight::protocols {
namespace {

// The largest list of connections that one node returns. Connections beyond it are still counted.
constexpr size_t max_connection_list_size = megabyte;

template <class Items>
std::string connection_list_json(size_t count, const Items& items) {
  return json_object("count", count, "connections", json_array_of(items, raw_json));
}

void answer_about_connections(identity::Directory& directory, Json uid, Callback<std::string> done) {
  list_own_connections(directory, uid.as_string().value_or(""), connection_json, std::move(done));
}

net::HttpResponse merge_connection_lists(const cluster::Replies& replies) {
  if (!replies.is_complete) return net::HttpResponse::text(503, node_did_not_answer);
  size_t count = 0;
  std::vector<std::string_view> items;
  for (const std::string& text : replies.values) {
    const Json list = Json::trusted(text);
    count += list["count"].as_uint().value_or(0);
    for (const auto& item : list["connections"].children()) items.push_back(item.value.raw());
  }
  std::ranges::sort(items);
  return net::HttpResponse::json(200, connection_list_json(count, items));
}

}  // namespace

JsonText connection_json(const identity::Client& client) {
  const identity::Client::Summary summary = client.summary();
  return json_object("id", identity::to_text(summary.id), "node", fmt::format("{:016x}", summary.id.node),
                     "protocol", summary.protocol, "channels", summary.channels, "expires",
                     raw_json(identity::expiry_json(client.principal()->expires)));
}

void list_own_connections(identity::Directory& directory, const std::string& uid, DescribeClient describe,
                          Callback<std::string> done) {
  struct Found {
    std::mutex mutex;
    std::vector<std::string> items;
    size_t bytes = 0;
  };
  const auto found = std::make_shared<Found>();
  const auto note = [found, describe = std::move(describe)](const identity::Client& client) {
    const std::lock_guard lock{found->mutex};
    if (found->bytes < max_connection_list_size)
      found->bytes += found->items.emplace_back(describe(client)).size();
    return true;
  };
  directory.visit(uid, note, [found, done = std::move(done)](size_t count) mutable {
    done(connection_list_json(count, found->items));
  });
}

void send_user_connections(const Services& services, const std::string& uid, const net::HttpReply& reply) {
  ask_all_nodes(services, "connections", json_string(uid),
                std::bind_front(answer_about_connections, std::ref(services.directory)),
                [reply](const cluster::Replies& replies) { reply.send(merge_connection_lists(replies)); });
}

void share_user_connections(cluster::Cluster& cluster, identity::Directory& directory) {
  cluster.handle("connections", {std::bind_front(answer_about_connections, std::ref(directory))});
}

}  // namespace fanlight::protocols
