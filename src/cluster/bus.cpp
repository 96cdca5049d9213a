#include "cluster/bus.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "base/monitoring/log.h"
#include "base/monitoring/metrics.h"
#include "channels/retention/retention.h"

namespace fanlight::cluster {
namespace {

const Gauge nodes_gauge{"fanlight_cluster_nodes", "Nodes whose leases are current, with this one."};
const Counter bus_messages{"fanlight_cluster_messages_total", "Messages that this node sent to the others."};

constexpr size_t beats_per_lease = 8;
constexpr size_t room_per_part = 256 * kilobyte;
constexpr auto pause_after_sending = 10ms;  // what happens meanwhile shares the next message
constexpr auto pause_after_failure = 200ms;
constexpr auto pause_after_hello = 250ms;  // for the others to answer, before it acts on who there is
constexpr auto longest_goodbye = 2s;

}  // namespace

Bus::Bus(net::Loop& loop, channels::Broker& broker, NodeId own, Duration lease)
    : loop_{loop},
      broker_{broker},
      own_{own},
      beat_timer_{loop,
                  [this] {
                    is_beat_due_ = true;
                    send_next();
                  }},
      leave_timer_{loop, [this] {
                     has_said_goodbye_ = true;
                     if (when_left_) std::exchange(when_left_, nullptr)();
                   }} {
  broker_.deliver_to(*this);
  beat_timer_.repeat(lease / beats_per_lease);
  loop.post([this] { joining_.spawn(join()); });
}

void Bus::leave(Task done) {
  when_left_ = std::move(done);
  leave_timer_.start(is_ready_ ? longest_goodbye : 0ms);
  send_next();
}

std::vector<NodeId> Bus::nodes() const {
  std::vector<NodeId> nodes;
  for (const auto& [node, peer] : peers_) nodes.push_back(node);
  return nodes;
}

Async<> Bus::join() {
  while (!is_joined_) {
    Pending<Result<channels::Joined, channels::HubError>> answer;
    broker_.join(channels::bus_channel(), {}, heard_ ? channels::Start{*heard_} : channels::LastMessages{},
                 answer.callback());
    const auto joined = co_await answer;
    if (!joined) {
      co_await loop_.sleep(pause_after_failure);
      continue;
    }
    for (const channels::MessagePtr& message : joined->replay) hear(*message);
    if (joined->left_out > 0) continue;
    heard_ = joined->position;
    is_joined_ = must_greet_ = true;
  }
  send_next();
}

void Bus::on_break(const channels::ChannelId& channel) {
  if (!std::exchange(is_joined_, false)) return;
  is_ready_ = false;
  broker_.leave(channel, false);
  joining_.spawn(join());
}

void Bus::send_next() {
  if (sending_.is_idle()) sending_.spawn(send_all());
}

// Sends until there is nothing to say. A message is sent again, under the same number, until it is stored.
Async<> Bus::send_all() {
  while (is_joined_) {
    if (unconfirmed_.empty()) unconfirmed_ = compose();
    if (unconfirmed_.empty()) co_return;
    Pending<Result<channels::Receipt, channels::HubError>> receipt;
    broker_.publish({.channel = channels::bus_channel(), .data = unconfirmed_}, receipt.callback());
    Duration pause = pause_after_failure;
    if (const auto stored = co_await receipt) {
      bus_messages.add();
      pause = Json::trusted(std::exchange(unconfirmed_, {}))["hello"].exists() ? pause_after_hello
                                                                               : pause_after_sending;
    } else {
      is_ready_ = false;
    }
    co_await loop_.sleep(pause);
  }
}

// Builds this node's next message. It is empty if there is nothing to say.
std::string Bus::compose() {
  if (has_said_goodbye_) return {};
  if (std::exchange(must_greet_, false)) {
    must_answer_ = true;
    return json_object("node", own_, "number", ++last_number_, "hello", true);
  }
  std::string fields;
  for (const auto& [key, part] : parts_) {
    if (part->has_news()) part->write(fields += fmt::format(R"(,"{}":)", key), room_per_part);
  }
  if (when_left_ && fields.empty() && may_say_goodbye()) {
    has_said_goodbye_ = true;
    expired_.push_back(own_);
  }
  if (!expired_.empty())
    fields += fmt::format(R"(,"gone":[{}])", fmt::join(std::exchange(expired_, {}), ","));

  if (std::exchange(is_beat_due_, false)) fields += R"(,"beat":true)";
  if (!std::exchange(must_answer_, false) && fields.empty()) return {};
  return fmt::format(R"({{"node":{},"number":{}{}}})", own_, ++last_number_, fields);
}

// A part learns that it needs a delay only by reading this node's last message. That may come back long after
// it was stored, if another node's message must be fetched first.
bool Bus::may_say_goodbye() {
  const auto own = peers_.find(own_);
  if (own == peers_.end() || own->second.last_number < last_number_) return false;
  Duration delay{};
  for (const auto& [key, part] : parts_) delay = std::max(delay, part->goodbye_delay());
  if (delay > 0ms && !std::exchange(is_goodbye_delayed_, true)) leave_timer_.start(delay + longest_goodbye);
  return delay == 0ms;
}

// Messages that arrive between a break and the next join are ignored here, since that join's replay brings
// them in order.
void Bus::on_message(const channels::Message& message) {
  if (is_joined_) hear(message);
}

void Bus::hear(const channels::Message& message) {
  if (has_left_) return;
  heard_ = message.position;
  const Json said = Json::parse(message.data).value_or(Json{});
  const auto node = said["node"].as_uint();
  const auto number = said["number"].as_uint();
  if (!node || !number) return;

  const auto [entry, is_new] = peers_.try_emplace(*node);
  Peer& peer = entry->second;
  if (is_new && *node != own_) log::info("node {:016x} is in the cluster", *node);
  nodes_gauge.set(peers_.size());
  if (*node == own_) is_ready_ = is_joined_ && !said["hello"].exists();
  if (*number <= peer.last_number) return;
  const bool follows_hole = *number != peer.last_number + 1;
  peer = {*number};

  for (const auto& [key, part] : parts_) {
    if (follows_hole) part->on_missed(*node);
    part->read(*node, said[key]);
  }
  if (*node == own_ && said["beat"].exists()) on_own_beat();
  must_answer_ |= *node != own_ && said["hello"].exists();
  for (const auto& gone : said["gone"].children()) remove(gone.value.as_uint().value_or(0), *node);
  send_next();
}

void Bus::on_own_beat() {
  for (auto& [node, peer] : peers_) {
    if (node != own_ && ++peer.silent_beats > beats_per_lease) expired_.push_back(node);
  }
}

void Bus::remove(NodeId node, NodeId said_by) {
  if (peers_.erase(node) == 0) return;
  std::erase(expired_, node);
  nodes_gauge.set(peers_.size());
  if (node != own_) log::info("node {:016x} has left the cluster", node);
  must_greet_ |= node == own_;
  has_left_ |= node == own_ && said_by == own_;
  if (has_left_) leave_timer_.start(0ms);
  for (const auto& [key, part] : parts_) part->on_gone(node, said_by);
}

}  // namespace fanlight::cluster
