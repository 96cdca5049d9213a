#include "webhooks/occupancy.h"

#include <algorithm>

namespace fanlight::webhooks {
namespace {

// When this many departures are waiting, further ones are announced without the delay.
constexpr size_t max_waiting_departures = 1'000'000;

// How much longer a node waits with a departure from another node. It takes over in case that node has
// stopped.
constexpr auto takeover_delay = 1s;
constexpr auto propose_again_after = 5s;

}  // namespace

Occupancy::Occupancy(net::Loop& loop, channels::PresenceBoard& board, Duration delay)
    : loop_{loop}, board_{board}, delay_{delay} {}

void Occupancy::listen(OccupancyListener listener) {
  if (listeners_.empty()) board_.observe(std::bind_front(&Occupancy::on_movement, this));
  const Realm realm = listener.realm;
  listeners_[realm].push_back(std::move(listener));
}

void Occupancy::on_movement(const channels::PresenceBoard::Movement& movement) {
  const auto note_if_crossed = [&](const std::string& uid, size_t before, size_t now) {
    if ((before == 0) != (now == 0)) note(movement.channel, uid, now > 0, movement.is_ours);
  };
  if (movement.connections > 0) note_if_crossed("", movement.connections_before, movement.connections);
  if (!movement.uid.empty())
    note_if_crossed(movement.uid, movement.user_connections_before, movement.user_connections);
  if (movement.connections == 0) note_if_crossed("", movement.connections_before, 0);
}

void Occupancy::note(const channels::ChannelId& channel, const std::string& uid, bool has_arrived,
                     bool is_ours) {
  const auto listeners = listeners_.find(channel.realm);
  const auto wants = [&](const OccupancyListener& one) { return one.wants(channel.name, !uid.empty()); };
  if (listeners == listeners_.end() || std::ranges::none_of(listeners->second, wants)) return;
  const Place place{channel, uid};
  const std::lock_guard lock{mutex_};
  const bool has_returned = forget(place).has_value();
  if (!has_arrived && (delay_ > 0ms || on_proposal_) && departures_.size() < max_waiting_departures) {
    departures_[place] = {wall_now(), schedule(place, is_ours ? delay_ : delay_ + takeover_delay), is_ours};
  } else if (is_ours && !has_returned) {
    announce(place, has_arrived, wall_now());
  }
}

Occupancy::Turn Occupancy::schedule(const Place& place, Duration delay) {
  const Turn turn{loop_.now() + delay, ++last_turn_};
  timetable_[turn] = place;
  if (turn.first < next_wake_) {
    next_wake_ = turn.first;
    loop_.post([this] { timer_.start(0ms); });
  }
  return turn;
}

// Cancels the place's waiting departure, and returns when it happened, or nothing if none was waiting.
std::optional<WallTime> Occupancy::forget(const Place& place) {
  const auto departure = departures_.extract(place);
  if (!departure) return std::nullopt;
  timetable_.erase(departure.mapped().turn);
  return departure.mapped().time;
}

void Occupancy::end_waits(Instant until, bool may_propose) {
  const std::lock_guard lock{mutex_};
  while (!timetable_.empty() && timetable_.begin()->first.first <= until) {
    const Place place = std::move(timetable_.extract(timetable_.begin()).mapped());
    if (!may_propose) {
      announce(place, false, *forget(place));
      continue;
    }
    Departure& departure = departures_.at(place);
    departure.turn = schedule(place, propose_again_after);
    if (std::exchange(departure.is_proposed, true)) continue;
    if (proposals_.empty()) on_proposal_();
    proposals_.push_back(place);
  }
  next_wake_ = timetable_.empty() ? never : timetable_.begin()->first.first;
  if (next_wake_ != never) timer_.start(std::chrono::ceil<Duration>(next_wake_ - loop_.now()));
}

bool Occupancy::has_proposals() {
  const std::lock_guard lock{mutex_};
  return !proposals_.empty();
}

std::optional<Occupancy::Place> Occupancy::take_proposal() {
  const std::lock_guard lock{mutex_};
  while (!proposals_.empty()) {
    Place place = std::move(proposals_.front());
    proposals_.pop_front();
    const auto departure = departures_.find(place);
    if (departure != departures_.end() && std::exchange(departure->second.is_proposed, false)) return place;
  }
  return std::nullopt;
}

void Occupancy::settle(const Place& place, bool is_ours) {
  const std::lock_guard lock{mutex_};
  if (const auto time = forget(place); time && is_ours) announce(place, false, *time);
}

Duration Occupancy::longest_own_wait() {
  const std::lock_guard lock{mutex_};
  const bool has_own = std::ranges::any_of(departures_, [](const auto& each) { return each.second.is_ours; });
  return has_own ? std::max(delay_, Duration{1ms}) : 0ms;
}

void Occupancy::announce(const Place& place, bool has_arrived, WallTime time) const {
  using enum OccupancyEvent::Kind;
  const auto& [channel, uid] = place;
  const auto kind = uid.empty() ? (has_arrived ? occupied : vacated) : (has_arrived ? joined : left);
  for (const OccupancyListener& listener : listeners_.at(channel.realm)) {
    if (listener.wants(channel.name, !uid.empty())) listener.on_event({kind, channel, uid, time});
  }
}

}  // namespace fanlight::webhooks
