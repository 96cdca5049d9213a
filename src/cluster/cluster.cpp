#include "cluster/cluster.h"

#include <future>

namespace fanlight::cluster {

Cluster::Cluster(const config::ClusterConfig& config, NodeId own, channels::PresenceBoard& board,
                 const std::function<std::unique_ptr<channels::Broker>(net::Loop&)>& make_broker)
    : broker_{make_broker(thread_.loop())},
      bus_{thread_.loop(), *broker_, own, config.lease},
      presence_{thread_.loop(), bus_, board},
      notices_{thread_.loop(), bus_} {}

void Cluster::stop() {
  std::promise<void> left;
  thread_.loop().post([&] { bus_.leave([&] { left.set_value(); }); });
  left.get_future().wait();
  thread_.stop();
}

void Cluster::tell(std::string_view topic, std::string data) {
  thread_.loop().post([this, topic, data = std::move(data)] { notices_.tell(topic, data); });
}

void Cluster::ask(std::string_view topic, std::string data, net::Loop& caller, Callback<Replies> done) {
  thread_.loop().post([this, topic, &caller, data = std::move(data), done = std::move(done)]() mutable {
    notices_.ask(topic, data, [&caller, done = std::move(done)](Replies replies) mutable {
      caller.answer(std::move(done), std::move(replies));
    });
  });
}

}  // namespace fanlight::cluster
