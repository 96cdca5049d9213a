#include "channels/channel_backends.h"

#include <array>

#include <absl/hash/hash.h>

#include "channels/broker/store_backend.h"
#include "channels/outbox/sql_forwarder.h"
#include "channels/outbox/sql_relay.h"
#include "channels/stores/postgres/postgres_channel_store.h"
#include "channels/stores/postgres/postgres_cluster_store.h"
#include "channels/stores/redis_cluster_store.h"
#include "channels/stores/sqlite_channel_store.h"

namespace fanlight::channels {
namespace {

// Sends each call to the broker that has the channel.
class RoutingBroker final : public Broker {
 public:
  RoutingBroker(const config::Config& config, std::unique_ptr<Broker> unretained,
                std::unique_ptr<Broker> retained)
      : config_{config}, unretained_{std::move(unretained)}, retained_{std::move(retained)} {}

  void deliver_to(Receiver& receiver) override {
    unretained_->deliver_to(receiver);
    retained_->deliver_to(receiver);
  }

  void join(const ChannelId& channel, Joiner joiner, const Start& start, HubCallback<Joined> done) override {
    broker_of(channel).join(channel, joiner, start, std::move(done));
  }

  void leave(const ChannelId& channel, bool is_anonymous) override {
    broker_of(channel).leave(channel, is_anonymous);
  }

  void publish(Message message, HubCallback<Receipt> done) override {
    Broker& broker = broker_of(message.channel);
    broker.publish(std::move(message), std::move(done));
  }

  void history(const ChannelId& channel, Owner owner, std::uint64_t after, size_t max_count,
               HubCallback<HistoryPage> done) override {
    broker_of(channel).history(channel, owner, after, max_count, std::move(done));
  }

 private:
  struct Route {
    ChannelId channel;
    Broker* broker = nullptr;
  };

  // A reload cannot move a channel, so its route holds until another channel takes the slot.
  Broker& broker_of(const ChannelId& channel) {
    Route& route = routes_[absl::Hash<ChannelId>{}(channel) % routes_.size()];
    if (route.broker == nullptr || route.channel != channel) {
      route.channel = channel;
      route.broker = policy_of(config_, channel).is_retained ? retained_.get() : unretained_.get();
    }
    return *route.broker;
  }

  const config::Config& config_;
  std::unique_ptr<Broker> unretained_;
  std::unique_ptr<Broker> retained_;
  std::array<Route, 1024> routes_;
};

}  // namespace

// What belongs to the stores' loop.
struct ChannelBackends::Stores {
  Result<void> open(MemoryBackend& memory, OtherNodes& others) {
    if (config.cluster.backend == config::ClusterConfig::Backend::postgres) {
      cluster_store = std::make_unique<PostgresClusterStore>(loop, config);
    } else if (config.cluster.is_on()) {
      const auto target = redis::RedisTarget::of(config.cluster);
      if (!target) return fail(target.error());
      cluster_store = std::make_unique<RedisClusterStore>(loop, config, *target);
    }
    if (cluster_store) unretained.emplace(loop, config, disputes, others, *cluster_store);
    if (!config.database.url.empty()) {
      retained.emplace(loop, config, disputes, others, database.emplace(loop, config, disputes, others));
      if (cluster_store) {
        forwarder.emplace(loop, *database, *cluster_store);
      } else {
        relay.emplace(*retained, memory, others, [this] { database->drain_outbox(); });
      }
    } else if (retains_channels(config)) {
      auto opened = open_sqlite_channel_store(loop, config.server.data_dir);
      if (!opened) return fail(opened.error());
      file = std::move(*opened);
      retained.emplace(loop, config, disputes, others, *file);
    }
    return {};
  }

  net::Loop& loop;
  config::Config config;  // a copy, so that new rules need no lock
  RetentionDisputes disputes{config};
  std::optional<PostgresChannelStore> database;
  std::unique_ptr<RetainingStore> file;  // only without a database
  std::unique_ptr<ClusterStore> cluster_store;
  std::optional<StoreBackend> retained;
  std::optional<StoreBackend> unretained;  // a lone node has those channels in memory
  std::optional<SqlRelay> relay;
  std::optional<SqlForwarder> forwarder;
};

ChannelBackends::ChannelBackends(net::Loop& loop, const config::Config& config)
    : config_{config},
      memory_{config},
      others_{config},
      stores_{std::make_unique<net::Service<Stores>>(loop, config)} {}

ChannelBackends::~ChannelBackends() = default;

Result<void> ChannelBackends::open() { return stores_->part().open(memory_, others_); }

std::unique_ptr<Broker> ChannelBackends::make_broker(net::Loop& loop) {
  Stores& stores = stores_->part();
  std::unique_ptr<Broker> unretained;
  if (stores.unretained) {
    unretained = std::make_unique<StoreBroker>(loop, *stores.unretained);
  } else {
    unretained = std::make_unique<MemoryBroker>(loop, memory_, &others_);
  }
  if (!retains_channels(config_)) return unretained;
  return std::make_unique<RoutingBroker>(config_, std::move(unretained),
                                         std::make_unique<StoreBroker>(loop, *stores.retained));
}

void ChannelBackends::take_rules(const std::vector<config::ChannelRule>& rules, Task done) {
  memory_.take_rules(rules);
  stores_->tell([rules, done = std::move(done)](Stores& stores) mutable {
    stores.config.channels = rules;
    done();
  });
}

void ChannelBackends::update_disputes(Callback<RetentionDisputes&> update) {
  stores_->tell([update = std::move(update)](Stores& stores) mutable { update(stores.disputes); });
}

bool ChannelBackends::has_tried_outbox() const { return stores_->part().database->has_tried_outbox(); }

bool ChannelBackends::is_ready() const {
  const Stores& stores = stores_->part();
  return (!retains_channels(config_) || stores.retained->is_ready()) &&
         (!stores.unretained || stores.unretained->is_ready());
}

}  // namespace fanlight::channels
