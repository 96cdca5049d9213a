#pragma once

#include <memory>

#include "cluster/notices.h"
#include "cluster/shared_presence.h"
#include "net/service.h"

// A node among others. Nodes share only their backend, and there is no leader.
namespace fanlight::cluster {

// The bus and what always travels on it. They belong to one loop, on which handlers are called too.
class Cluster : Pinned {
 public:
  // `broker` must have been made for `loop`.
  Cluster(net::Loop& loop, std::unique_ptr<channels::Broker> broker, NodeId own, Duration lease,
          channels::PresenceBoard& board)
      : broker_{std::move(broker)},
        bus_{loop, *broker_, own, lease},
        presence_{bus(), board},
        notices_{loop, bus()} {}

  // Call it before the loop runs.
  void handle(std::string_view topic, NoticeHandler handler) {
    notices_.part().handle(topic, std::move(handler));
  }

  // Blocks until the node has said goodbye. Call it after the workers have stopped, and before the backend
  // stops.
  void leave() { bus_.wait_for(&Bus::leave); }

  // These are for any thread. The data is JSON, and the topic a literal.
  void tell(std::string_view topic, std::string data) {
    notices_.tell(&Notices::tell, topic, std::move(data));
  }
  void ask(std::string_view topic, std::string data, net::Loop& caller, Callback<Replies> done) {
    notices_.ask(caller, std::move(done), &Notices::ask, topic, std::move(data));
  }
  [[nodiscard]] bool is_ready() const { return bus_.part().is_ready(); }

  // For a Bus::Part that another class owns.
  [[nodiscard]] Bus& bus() { return bus_.part(); }

 private:
  std::unique_ptr<channels::Broker> broker_;
  net::Service<Bus> bus_;
  SharedPresence presence_;
  net::Service<Notices> notices_;
};

}  // namespace fanlight::cluster
