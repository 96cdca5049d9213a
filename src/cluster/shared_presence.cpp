#include "cluster/shared_presence.h"

#include "base/json/json_writer.h"

namespace fanlight::cluster {
namespace {

constexpr auto ask_again_after = 5s;

// A state travels as a string, so that it may be nested as deeply as a client's frame.
void append_fact(std::string& out, const channels::PresenceKey& key, const channels::PresenceFact& fact) {
  append_json_object(
      out, "channel", key.channel.name, "realm",
      only_if(key.channel.realm != Realm::shared, static_cast<std::uint32_t>(key.channel.realm)), "uid",
      unless_empty(key.uid), "of", only_if(key.connection != 0, key.connection), "count",
      only_if(fact.connections != 0, fact.connections), "state",
      only_if(fact.state != nullptr, fact.state ? std::string_view{fact.state->json} : ""), "user",
      unless_empty(fact.state ? std::string_view{fact.state->user} : ""));
}

channels::PresenceKey key_of(Json fact) {
  return {{fact["channel"].as_string().value_or(""), static_cast<Realm>(fact["realm"].as_uint().value_or(0))},
          fact["uid"].as_string().value_or(""),
          fact["of"].as_uint().value_or(0)};
}

channels::PresenceFact value_of(Json fact) {
  auto state = fact["state"].as_string();
  return {static_cast<std::uint32_t>(fact["count"].as_uint().value_or(0)),
          state ? std::make_shared<const channels::State>(
                      channels::State{std::move(*state), fact["user"].as_string().value_or("")})
                : nullptr};
}

}  // namespace

SharedPresence::SharedPresence(Bus& bus, channels::PresenceBoard& board) : bus_{bus}, board_{board} {
  bus_.add("presence", *this);
  board_.share(bus_.own(), [this] {
    bus_.loop().post([this] {
      has_changes_ = true;
      bus_.wake();
    });
  });
}

bool SharedPresence::has_news() const {
  return has_changes_ || is_all_wanted_ || !unsent_.empty() || !wanted_.empty();
}

void SharedPresence::write(std::string& message, size_t room) {
  const size_t end = message.size() + room;
  append_json_members(message += '{', "want", std::exchange(wanted_, {}));
  if (unsent_.empty()) {
    is_sending_all_ = std::exchange(is_all_wanted_, false);
    has_changes_ = false;
    unsent_ = board_.take_changes(is_sending_all_);
    if (is_sending_all_) append_json_members(message, "first", true);
  }
  message += R"(,"facts":[)";
  for (; !unsent_.empty() && message.size() < end; unsent_.pop_back()) {
    if (message.back() != '[') message += ',';
    append_fact(message, unsent_.back(), board_.look_up(unsent_.back()));
  }
  message += unsent_.empty() && is_sending_all_ ? R"(],"last":true})" : "]}";
}

void SharedPresence::read(NodeId node, Json value) {
  if (node == bus_.own()) {
    for (const auto& [index, fact] : value["facts"].children()) {
      if (!fact["of"].exists()) board_.confirm(key_of(fact), fact["count"].as_uint().value_or(0));
    }
    return;
  }
  for (const auto& wanted : value["want"].children()) is_all_wanted_ |= wanted.value.as_uint() == bus_.own();

  Ledger& ledger = ledgers_[node];
  if (value["first"].exists()) {
    ledger.ask_at.reset();
    wanted_.erase(node);
    for (auto& [key, known] : ledger.facts) known.is_stale = true;
  }
  if (ledger.ask_at) {
    if (const Instant now = bus_.loop().now(); *ledger.ask_at <= now) {
      ledger.ask_at = now + ask_again_after;
      wanted_.insert(node);
    }
    return;
  }
  for (const auto& fact : value["facts"].children()) take(node, ledger, fact.value);
  if (value["last"].exists()) drop_stale(node, ledger);
}

void SharedPresence::on_missed(NodeId node) {
  if (node == bus_.own()) {
    is_all_wanted_ = true;
  } else {
    ledgers_[node].ask_at = Instant{};
  }
}

void SharedPresence::on_gone(NodeId node, NodeId said_by) {
  if (node == bus_.own()) return board_.forget_confirmed();
  wanted_.erase(node);
  const auto ledger = ledgers_.extract(node);
  if (!ledger) return;
  for (const auto& [key, known] : ledger.mapped().facts)
    board_.apply(node, key, known.fact, {}, said_by == bus_.own());
}

void SharedPresence::take(NodeId node, Ledger& ledger, Json fact) {
  const auto entry = ledger.facts.try_emplace(key_of(fact)).first;
  const channels::PresenceFact now = value_of(fact);
  board_.apply(node, entry->first, std::exchange(entry->second, {now}).fact, now);
  if (now.is_absence()) ledger.facts.erase(entry);
}

void SharedPresence::drop_stale(NodeId node, Ledger& ledger) {
  absl::erase_if(ledger.facts, [&](const auto& entry) {
    if (entry.second.is_stale) board_.apply(node, entry.first, entry.second.fact, {});
    return entry.second.is_stale;
  });
}

}  // namespace fanlight::cluster
