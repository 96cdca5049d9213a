#pragma once

#include <functional>
#include <memory>

#include "cluster/notices.h"
#include "cluster/shared_presence.h"
#include "net/service.h"

// A node among others. Nodes share only their backend, and there is no leader.
namespace fanlight::cluster {

// Runs the bus on a thread of its own, on which handlers are called too.
class Cluster : Pinned {
 public:
  Cluster(const config::ClusterConfig& config, NodeId own, channels::PresenceBoard& board,
          const std::function<std::unique_ptr<channels::Broker>(net::Loop&)>& make_broker);

  // Call it before start().
  void handle(std::string_view topic, NoticeHandler handler) { notices_.handle(topic, std::move(handler)); }

  // Call stop() after the workers have stopped, and before the backend stops.
  void start() { thread_.start(); }
  void stop();

  // These are for any thread. The data is JSON, and the topic a literal.
  void tell(std::string_view topic, std::string data);
  void ask(std::string_view topic, std::string data, net::Loop& caller, Callback<Replies> done);
  [[nodiscard]] bool is_ready() const { return bus_.is_ready(); }

  // For a Bus::Part that another class owns. The bus belongs to the thread of loop().
  [[nodiscard]] Bus& bus() { return bus_; }
  [[nodiscard]] net::Loop& loop() { return thread_.loop(); }

 private:
  net::LoopThread thread_;
  std::unique_ptr<channels::Broker> broker_;
  Bus bus_;
  SharedPresence presence_;
  Notices notices_;
};

}  // namespace fanlight::cluster
