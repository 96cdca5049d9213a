#include "cluster/shared_retention.h"

#include "base/json/json_writer.h"
#include "base/monitoring/log.h"

namespace fanlight::cluster {
namespace {

// How long the other nodes have to answer this node's hello. A node that is slower, and has other rules, may
// miss what SQL publishes.
constexpr auto time_for_answers = 2s;

std::string retention_json(const std::vector<config::ChannelRule>& rules) {
  return json_array_of(config::retention_patterns(rules), [](const auto& pattern) {
    return json_object("match", pattern.first, "retains", pattern.second);
  });
}

std::vector<config::ChannelRule> read_retention(Json list) {
  std::vector<config::ChannelRule> rules;
  for (const Json::Member& item : list.children()) {
    if (auto match = RulePattern::parse(item.value["match"].as_string().value_or("")))
      rules.push_back({.match = std::move(*match), .limit = item.value["retains"].as_bool() == true ? 1 : 0});
  }
  return rules;
}

}  // namespace

SharedRetention::SharedRetention(Bus& bus, const std::vector<config::ChannelRule>& rules,
                                 channels::ChannelBackends& channels)
    : bus_{bus},
      rules_json_{retention_json(rules)},
      channels_{channels},
      answers_due_{bus.loop(),
                   [this] { channels_.update_disputes(&channels::RetentionDisputes::note_all_heard); }} {
  bus.add("retention", *this);
}

void SharedRetention::write(std::string& message, size_t /*room*/) {
  append_json_object(message, "rules", raw_json(rules_json_), "asks", asks_);
  asks_ = is_asked_ = false;
}

void SharedRetention::read(NodeId node, Json value) {
  if (bus_.is_ready() && !std::exchange(has_been_ready_, true)) answers_due_.start(time_for_answers);
  if (node == bus_.own()) return;
  is_asked_ |= value["asks"].as_bool() == true;
  if (known_.contains(node)) return;
  asks_ |= !value.exists();
  if (value.exists()) learn(node, value["rules"]);
}

void SharedRetention::learn(NodeId node, Json rules) {
  known_.insert(node);
  if (rules.raw() == rules_json_) return;
  channels_.update_disputes([node, theirs = read_retention(rules)](channels::RetentionDisputes& disputes) {
    disputes.note(node, theirs);
  });
  log::warning(
      "node {:016x} retains other channels than this one; while both run, nothing is published on a channel "
      "that only one of them retains",
      node);
}

void SharedRetention::on_gone(NodeId node, NodeId /*said_by*/) {
  if (known_.erase(node) > 0)
    channels_.update_disputes([node](channels::RetentionDisputes& disputes) { disputes.forget(node); });
}

}  // namespace fanlight::cluster
