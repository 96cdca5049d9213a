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
  is_woken_ = true;
  if (forwarding_.is_idle()) forwarding_.spawn(forward());
}

Async<> SqlForwarder::forward() {
  while (std::exchange(is_woken_, false)) {
    Pending<StoreResult<PostgresChannelStore::Relayed>> reading;
    source_.read_relayed(reading.callback());
    const auto relayed = co_await reading;
    if (!relayed || relayed->batch.messages.empty()) continue;
    Pending<StoreResult<std::vector<Position>>> storing;
    target_.append_as(relayed->writer, relayed->batch, storing.callback());
    if (const auto stored = co_await storing; !stored) continue;
    Pending<StoreResult<>> deleting;
    source_.delete_relayed(*relayed, deleting.callback());
    is_woken_ = (co_await deleting).has_value();
  }
}

}  // namespace fanlight::channels
