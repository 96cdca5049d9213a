#include "channels/channel_backends.h"

#include "channels/broker/store_backend.h"
#include "channels/outbox/sql_forwarder.h"
#include "channels/outbox/sql_relay.h"
#include "channels/stores/postgres/postgres_channel_store.h"
#include "channels/stores/postgres/postgres_cluster_store.h"
#include "channels/stores/redis_cluster_store.h"
#include "channels/stores/sqlite_channel_store.h"
#include "net/service.h"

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

  void join(const ChannelId& channel, bool is_anonymous, const Start& start,
            HubCallback<Joined> done) override {
    broker_of(channel).join(channel, is_anonymous, start, std::move(done));
  }

  void leave(const ChannelId& channel, bool is_anonymous) override {
    broker_of(channel).leave(channel, is_anonymous);
  }

  void publish(Message message, HubCallback<Receipt> done) override {
    Broker& broker = broker_of(message.channel);
    broker.publish(std::move(message), std::move(done));
  }

  void history(const ChannelId& channel, std::uint64_t after, size_t max_count,
               HubCallback<HistoryPage> done) override {
    broker_of(channel).history(channel, after, max_count, std::move(done));
  }

 private:
  Broker& broker_of(const ChannelId& channel) {
    return is_retained(config_, channel) ? *retained_ : *unretained_;
  }

  const config::Config& config_;
  std::unique_ptr<Broker> unretained_;
  std::unique_ptr<Broker> retained_;
};

Result<std::unique_ptr<ClusterStore>> open_cluster_store(net::Loop& loop, const config::Config& config) {
  if (config.cluster.backend == config::ClusterConfig::Backend::postgres)
    return std::make_unique<PostgresClusterStore>(loop, config);
  const auto target = redis::RedisTarget::of(config.cluster);
  if (!target) return fail(target.error());
  return std::make_unique<RedisClusterStore>(loop, config, *target);
}

}  // namespace

struct ChannelBackends::Stored {
  net::LoopThread thread;
  std::unique_ptr<RetainingStore> retaining_store;
  const PostgresChannelStore* database = nullptr;  // the retaining store, if it is one
  std::unique_ptr<StoreBackend> retained;
  std::unique_ptr<ClusterStore> cluster_store;
  std::unique_ptr<StoreBackend> unretained;  // null on a lone node, which has them in memory
  std::unique_ptr<SqlRelay> relay;
  std::unique_ptr<SqlForwarder> forwarder;
};

ChannelBackends::ChannelBackends(const config::Config& config)
    : config_{config}, stores_config_{config}, memory_{config}, disputes_{config}, others_{config} {}

ChannelBackends::~ChannelBackends() = default;

Result<std::unique_ptr<ChannelBackends>> ChannelBackends::open(const config::Config& settings) {
  auto backends = std::make_unique<ChannelBackends>(settings);
  const config::Config& config = backends->stores_config_;
  if (config.database.url.empty() && !retains_channels(config) && !config.cluster.is_on()) return backends;
  Stored& stored = *(backends->stored_ = std::make_unique<Stored>());
  net::Loop& loop = stored.thread.loop();
  if (config.cluster.is_on()) {
    auto store = open_cluster_store(loop, config);
    if (!store) return fail(store.error());
    stored.cluster_store = std::move(*store);
    stored.unretained = std::make_unique<StoreBackend>(loop, config, backends->disputes_, backends->others_,
                                                       *stored.cluster_store);
  }
  if (!config.database.url.empty()) {
    auto database =
        std::make_unique<PostgresChannelStore>(loop, config, backends->disputes_, backends->others_);
    stored.retained =
        std::make_unique<StoreBackend>(loop, config, backends->disputes_, backends->others_, *database);
    if (stored.cluster_store) {
      stored.forwarder = std::make_unique<SqlForwarder>(loop, *database, *stored.cluster_store);
    } else {
      stored.relay = std::make_unique<SqlRelay>(*stored.retained, backends->memory_, backends->others_,
                                                [&store = *database] { store.drain_outbox(); });
    }
    stored.database = database.get();
    stored.retaining_store = std::move(database);
  } else if (retains_channels(config)) {
    auto file = open_sqlite_channel_store(loop, config.server.data_dir);
    if (!file) return fail(file.error());
    stored.retaining_store = std::move(*file);
    stored.retained = std::make_unique<StoreBackend>(loop, config, backends->disputes_, backends->others_,
                                                     *stored.retaining_store);
  }
  return backends;
}

std::unique_ptr<Broker> ChannelBackends::make_broker(net::Loop& loop) {
  std::unique_ptr<Broker> unretained;
  if (config_.cluster.is_on()) {
    unretained = std::make_unique<StoreBroker>(loop, *stored_->unretained);
  } else {
    unretained = std::make_unique<MemoryBroker>(loop, memory_, &others_);
  }
  if (!retains_channels(config_)) return unretained;
  return std::make_unique<RoutingBroker>(config_, std::move(unretained),
                                         std::make_unique<StoreBroker>(loop, *stored_->retained));
}

void ChannelBackends::start() {
  if (stored_) stored_->thread.start();
}

void ChannelBackends::stop() {
  if (stored_) stored_->thread.stop();
}

void ChannelBackends::take_rules(const std::vector<config::ChannelRule>& rules, Task done) {
  memory_.take_rules(rules);
  if (!stored_) return done();
  stored_->thread.loop().post([this, rules, done = std::move(done)]() mutable {
    stores_config_.channels = rules;
    done();
  });
}

void ChannelBackends::update_disputes(Callback<RetentionDisputes&> update) {
  stored_->thread.loop().post([this, update = std::move(update)]() mutable { update(disputes_); });
}

bool ChannelBackends::has_tried_outbox() const { return stored_->database->has_tried_outbox(); }

bool ChannelBackends::is_ready() const {
  return (!retains_channels(config_) || stored_->retained->is_ready()) &&
         (!config_.cluster.is_on() || stored_->unretained->is_ready());
}

}  // namespace fanlight::channels
