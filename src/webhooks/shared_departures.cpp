#include "webhooks/shared_departures.h"

#include <algorithm>

#include "base/json/json_writer.h"

namespace fanlight::webhooks {

SharedDepartures::SharedDepartures(cluster::Bus& bus, Occupancy& occupancy, Task on_crash)
    : bus_{bus}, occupancy_{occupancy}, on_crash_{std::move(on_crash)} {
  bus_.add("departures", *this);
  occupancy_.share([this] { bus_.loop().post([this] { bus_.wake(); }); });
}

bool SharedDepartures::has_heir() const {
  return std::ranges::any_of(bus_.nodes(), [this](cluster::NodeId node) { return node != bus_.own(); });
}

void SharedDepartures::on_gone(cluster::NodeId node, cluster::NodeId said_by) {
  if (said_by == bus_.own() && node != said_by) on_crash_();
}

// A stopping node waits for its own departures to settle, since no other node is sure to know of them or to
// run long enough. Only if the delay is long are they left to the remaining nodes.
Duration SharedDepartures::goodbye_delay() const {
  constexpr Duration longest = 5s;
  const Duration wait = occupancy_.longest_own_wait();
  return wait <= longest ? wait : 0ms;
}

void SharedDepartures::write(std::string& message, size_t room) {
  const size_t end = message.size() + room;
  message += '[';
  while (const auto place = occupancy_.take_proposal()) {
    if (message.back() != '[') message += ',';
    append_json_object(message, "channel", place->first.name, "realm",
                       static_cast<std::uint32_t>(place->first.realm), "uid", place->second);
    if (message.size() >= end) break;
  }
  message += ']';
}

void SharedDepartures::read(cluster::NodeId node, Json value) {
  for (const auto& [index, place] : value.children()) {
    const channels::ChannelId channel{place["channel"].as_string().value_or(""),
                                      static_cast<Realm>(place["realm"].as_uint().value_or(0))};
    occupancy_.settle({channel, place["uid"].as_string().value_or("")}, node == bus_.own());
  }
}

}  // namespace fanlight::webhooks
