#include "server/cluster_wiring.h"

#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "base/text.h"

namespace fanlight::server {
namespace {

std::string order_json(const identity::UserOrder& order) {
  return json_object("uid", order.uid, "realm", static_cast<std::uint32_t>(order.realm), "revocation",
                     raw_json(order.revocation ? identity::to_json(*order.revocation) : "null"));
}

identity::UserOrder read_order(Json json) {
  identity::UserOrder order{.uid = json["uid"].as_string().value_or(""),
                            .realm = static_cast<Realm>(json["realm"].as_uint().value_or(0))};
  if (const Json revocation = json["revocation"]; revocation.has_value())
    order.revocation = identity::parse_revocation(revocation.raw());
  return order;
}

}  // namespace

void share_user_orders(cluster::Cluster& cluster, identity::Directory& directory) {
  cluster.handle("order", {[&directory](Json order, Callback<std::string> reply) {
                   directory.enforce(read_order(order), [reply = std::move(reply)](size_t ended) mutable {
                     reply(std::to_string(ended));
                   });
                 }});
  directory.relay_with([&cluster](const identity::UserOrder& order, net::Loop& caller,
                                  Callback<identity::Directory::Relayed> done) {
    cluster.ask("order", order_json(order), caller,
                [done = std::move(done)](const cluster::Replies& replies) mutable {
                  identity::Directory::Relayed relayed{.has_reached_all = replies.is_complete};
                  for (const std::string& ended : replies.values)
                    relayed.ended += parse_number<size_t>(ended).value_or(0);
                  done(relayed);
                });
  });
}

void share_own_writes(cluster::Cluster& cluster, data::DataService& database) {
  const auto on_notice = [&database](Json list, Callback<std::string> /*reply*/) {
    std::vector<postgres::Oid> tables;
    for (const auto& table : list.children()) tables.push_back(table.value.as_uint().value_or(0));
    database.note_written(std::move(tables));
  };
  cluster.handle("written", {on_notice, [&database] { database.note_unknown_writes(); }});
  database.on_own_write([&cluster](const std::vector<postgres::Oid>& tables) {
    cluster.tell("written", fmt::format("[{}]", fmt::join(tables, ",")));
  });
}

}  // namespace fanlight::server
