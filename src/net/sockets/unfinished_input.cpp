#include "net/sockets/unfinished_input.h"

#include <algorithm>

#include "base/fairness/fair_share.h"
#include "base/monitoring/metrics.h"
#include "net/sockets/connection.h"

namespace fanlight::net {
namespace {

const Gauge unfinished_bytes{"fanlight_unfinished_bytes",
                             "Memory held by requests and messages that have not arrived whole."};

}  // namespace

void UnfinishedInput::note(Connection& connection, size_t size, Instant now) {
  Holding& holding = holdings_[&connection];
  if (holding.size == 0 || size < holding.size) holding.growing_since = now;
  unfinished_bytes.add(static_cast<double>(size) - static_cast<double>(holding.size));
  size_ += size - std::exchange(holding.size, size);
  if (size == 0) holdings_.erase(&connection);
}

std::vector<Connection*> UnfinishedInput::excess(const config::ServerConfig& config, Instant now) const {
  // Drop nothing unless the total is over the cap and this worker holds more than its share of the cap.
  const size_t share = config.max_unfinished_total / config.threads;
  const size_t total = unfinished_bytes.value();
  if (size_ <= share || total <= config.max_unfinished_total) return {};

  const auto weight = [&](Connection* each) -> size_t {
    const Holding& holding = holdings_.at(each);
    return holding.size * std::chrono::ceil<Duration>(now - holding.growing_since).count();
  };
  std::vector<Connection*> ranked;
  for (const auto& [connection, holding] : holdings_) ranked.push_back(connection);
  std::ranges::sort(ranked, std::greater{}, weight);
  // Free a little more than is needed, so that not every read has to sort.
  const size_t surplus = std::min(size_ - share, total - config.max_unfinished_total) + share / 16;
  std::vector<Connection*> chosen;
  size_t freed = 0;
  for (Connection* connection : in_order_of_eviction(ranked, &Connection::owner, weight)) {
    if (freed >= surplus) break;
    chosen.push_back(connection);
    freed += holdings_.at(connection).size;
  }
  return chosen;
}

}  // namespace fanlight::net
