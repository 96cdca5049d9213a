#include "cluster/overlap/split_guard.h"

#include "base/monitoring/log.h"
#include "channels/stores/postgres/store_session.h"

namespace fanlight::cluster {
namespace {

constexpr Duration tick_while_starting = 5ms;
constexpr Duration tick_in_company = 50ms;
constexpr Duration tick_alone = 250ms;

// Each note of published channels disconnects the other nodes' subscribers of those channels, so notes are
// spaced out.
constexpr Duration pause_between_tellings = 2s;

}  // namespace

SplitGuard::SplitGuard(net::Loop& loop, const config::Config& config, channels::ChannelBackends& channels,
                       Task on_departure)
    : loop_{loop}, channels_{channels}, on_departure_{std::move(on_departure)} {
  if (config.cluster.backend == config::ClusterConfig::Backend::none) return;
  const channels::NodeCard& own = channels.others().own_card();
  Observer& observer = *this;
  // Behind a pooler, the locks would stay with a connection that is not this node's, even after it stops.
  if (own.has_database() && channels::has_direct_url(config.database))
    meetings_.emplace_back(database_.emplace(loop, config, own), own, observer);
  if (config.server.data_dir.empty()) return;
  meetings_.emplace_back(folder_.emplace(config.server.data_dir, own), own, observer);
  if (database_) meetings_.back().defer_to(meetings_.front());
}

Async<> SplitGuard::run(Task on_settled) {
  while (!tick_meetings()) co_await loop_.sleep(tick_while_starting);
  channels_.others().note_looked_for();
  on_settled();
  while (!meetings_.empty()) {
    tell_published();
    const Duration pause = channels_.others().is_empty() ? tick_alone : tick_in_company;
    co_await loop_.sleep(pause);
    tick_meetings();
  }
}

// Returns whether all have settled. The folder's meeting waits until the database's has settled. If the
// others saw this node in the folder first, they would conclude that it has a different database.
bool SplitGuard::tick_meetings() {
  for (Meeting& meeting : meetings_) {
    meeting.tick(loop_.now());
    if (!meeting.is_settled()) return false;
  }
  return true;
}

void SplitGuard::tell_published() {
  if (loop_.now() < next_telling_) return;
  const channels::ChannelSketch published = channels_.others().take_unshared();
  if (published.is_empty()) return;
  next_telling_ = loop_.now() + pause_between_tellings;
  for (Meeting& meeting : meetings_) meeting.tell_published(published);
}

void SplitGuard::on_others_changed() {
  std::map<channels::NodeCard::Key, channels::NodeCard> cards;
  for (const Meeting& meeting : meetings_) {
    for (const auto& [name, card] : meeting.others()) {
      cards[card.id()] = card;
      if (database_ && &meeting == &meetings_.front()) met_in_database_.insert(card.id());
    }
  }
  std::erase_if(met_in_database_, [&](channels::NodeCard::Key id) { return !cards.contains(id); });
  if (channels_.others().is_empty() && !cards.empty()) {
    log::info(
        "another Fanlight uses this database or data folder, and the two are not one cluster; while both "
        "run, subscribers get a gap for what the other publishes, and a publish is refused if the other "
        "keeps its channel in a store that it would not reach");
  }
  std::vector<channels::OtherNode> nodes;
  nodes.reserve(cards.size());
  for (auto& [id, card] : cards)
    nodes.push_back({.card = std::move(card), .shares_database = met_in_database_.contains(id)});
  channels_.others().set(std::move(nodes));
}

}  // namespace fanlight::cluster
