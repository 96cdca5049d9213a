#include "channels/outbox/sql_forwarder.h"

namespace fanlight::channels {
namespace {

// How often to look for messages that a failure or a dead node has left in the relay channel.
constexpr auto leftover_interval = 500ms;

}  // namespace

SqlForwarder::SqlForwarder(net::Loop& loop, PostgresChannelStore& source, ClusterStore& target)
    : source_{source}, target_{target}, timer_{loop, [this] { look(); }} {
  source_.drain_outbox([this] { look(); });
  timer_.repeat(leftover_interval);
}

void SqlForwarder::look() {
  is_woken_ = std::exchange(is_busy_, true);
  if (is_woken_) return;
  source_.read_relayed([this](Result<PostgresChannelStore::Relayed, StoreFailure> relayed) {
    relayed && !relayed->batch.messages.empty() ? forward(std::move(*relayed)) : rest();
  });
}

void SqlForwarder::forward(PostgresChannelStore::Relayed relayed) {
  relayed_ = std::move(relayed);
  target_.append_as(relayed_.writer, relayed_.batch,
                    [this](const Result<std::vector<Position>, StoreFailure>& stored) {
                      relayed_.batch.messages.clear();
                      if (!stored) return rest();
                      source_.delete_relayed(relayed_, [this](const Result<void, StoreFailure>& deleted) {
                        is_woken_ = deleted.has_value();
                        rest();
                      });
                    });
}

void SqlForwarder::rest() {
  is_busy_ = false;
  if (is_woken_) look();
}

}  // namespace fanlight::channels
