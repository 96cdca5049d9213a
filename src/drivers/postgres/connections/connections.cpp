#include "drivers/postgres/connections/connections.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/monitoring/log.h"

namespace fanlight::postgres {
namespace {

constexpr Duration idle_connection_life = 10s;
constexpr Duration warm_connection_life = 1min;
constexpr Duration idle_before_handing_on = 1s;

constexpr Duration waiter_tick = 250ms;
constexpr Duration longest_wait_for_connection = 30s;
constexpr Duration census_interval = 2s;
constexpr Duration pause_after_refusal = 2s;
constexpr Duration refusal_memory = 30s;
constexpr Duration pause_between_warnings = 10min;

constexpr Duration overdue_after = 2s;
constexpr Duration roll_call_time = 2500ms;  // a little less than a ping's patience
constexpr size_t max_lost_backends = 1000;

// For a pooler, which has its own queue, and for a server that does not show its limits.
constexpr size_t no_connection_limit = 100'000;

}  // namespace

// The connections that are open or being dialled.
struct Connections::Tally {
  void add(const Seat& seat) {
    ++all;
    ++by_purpose[static_cast<size_t>(seat.purpose_)];
    open += seat.is_open() ? 1 : 0;
    for_clients += seat.is_for_clients() ? 1 : 0;
    tied += !seat.is_for_clients() && seat.tie_ != Tie::none ? 1 : 0;
  }

  [[nodiscard]] size_t of(const Seat& seat) const { return by_purpose[static_cast<size_t>(seat.purpose_)]; }

  [[nodiscard]] bool keeps_warm(const Seat& seat) const {
    return seat.purpose_ == Purpose::rounds || (seat.is_for_clients() && of(seat) == 1);
  }

  [[nodiscard]] size_t room_for_clients(size_t capacity) const {
    return std::max(capacity, tied + 2) - tied - 1;
  }

  // Whether the waiter may have a connection that `donor` gives up, or a new one if that is null.
  [[nodiscard]] bool admits(const Seat& waiter, size_t capacity, const Seat* donor = nullptr) const {
    const size_t freed = donor != nullptr && donor->is_for_clients() ? 1 : 0;
    if (all >= capacity + (donor != nullptr ? 1 : 0)) return false;
    return !waiter.is_for_clients() || for_clients - freed < room_for_clients(capacity);
  }

  size_t all = 0;
  size_t open = 0;
  size_t for_clients = 0;
  size_t tied = 0;
  std::array<size_t, static_cast<size_t>(Purpose::probes) + 1> by_purpose{};
};

std::shared_ptr<Connections> Connections::of(const std::string& url) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Connections>> by_url;
  const std::lock_guard lock{mutex};
  std::shared_ptr<Connections> found = by_url[url].lock();
  if (!found) by_url[url] = found = std::make_shared<Connections>(url);
  return found;
}

Result<Address> Connections::address() const {
  const std::lock_guard lock{mutex_};
  return address_;
}

void Connections::note_host(std::string_view name, std::string_view port) {
  const std::lock_guard lock{mutex_};
  address_->try_first(name, port);
}

bool Connections::is_down() const {
  const std::lock_guard lock{mutex_};
  return has_failed_ && tally().open == 0;
}

size_t Connections::room_for_clients() const {
  const std::lock_guard lock{mutex_};
  return tally().room_for_clients(capacity());
}

void Connections::warn_of_pooler() {
  if (has_warned_of_pooler_.exchange(true)) return;
  log::warning("{}. Until then, changes are found only by polling, and other nodes are not noticed",
               pooler_advice);
}

std::vector<Parameter> Connections::take_lost_backends() {
  const std::lock_guard lock{mutex_};
  return std::exchange(lost_backends_, {});
}

Connections::Tally Connections::tally() const {
  Tally held;
  for (const Seat* seat : seats_) {
    if (seat->is_open() || seat->state_ == Seat::State::dialling) held.add(*seat);
  }
  return held;
}

// The first connection is dialled alone, since it may take a second one to find out about a pooler.
bool Connections::may_dial(const Seat& waiter, const Tally& held, Instant now) const {
  if (held.all == 0) return true;
  if (pooling_ == Pooling::unknown) return false;
  return held.admits(waiter, now >= next_dial_above_ceiling_ ? limit_ : capacity());
}

std::vector<Connections::Seat*> Connections::waiters_in_turn(const Tally& held) const {
  std::vector<Seat*> waiters;
  for (Seat* seat : seats_) {
    if (seat->state_ == Seat::State::waiting) waiters.push_back(seat);
  }
  std::ranges::stable_sort(waiters, {},
                           [&](const Seat* seat) { return seat->is_for_clients() ? 1 + held.of(*seat) : 0; });
  return waiters;
}

// The waiter that should have the holder's connection. A client's holder that is not idle may have more work
// at once, so it yields only to upkeep and to a purpose that has fewer.
Connections::Seat* Connections::heir_of(const Seat& holder, bool is_idle) const {
  if (waiting_ == 0) return nullptr;
  const Tally held = tally();
  for (Seat* waiter : waiters_in_turn(held)) {
    const bool has_claim = is_idle || !holder.is_for_clients() || !waiter->is_for_clients() ||
                           held.of(*waiter) < held.of(holder);
    // Upkeep needs one even from a node that holds too many.
    if (has_claim && (!waiter->is_for_clients() || held.admits(*waiter, capacity(), &holder))) return waiter;
  }
  return nullptr;
}

// Picks the most recently used, so that the others can expire. One that is kept warm is the last resort.
Connections::Seat* Connections::find_donor(const Seat& waiter, const Tally& held, bool has_room,
                                           Instant now) const {
  const auto rank = [&held](const Seat& seat) { return std::pair{!held.keeps_warm(seat), seat.since_}; };
  Seat* donor = nullptr;
  for (Seat* seat : seats_) {
    if (!seat->is_free() || seat->is_recalled_) continue;
    if (has_room && (held.keeps_warm(*seat) || now - seat->since_ < idle_before_handing_on)) continue;
    if (waiter.is_for_clients() && !held.admits(waiter, capacity(), seat)) continue;
    if (donor == nullptr || rank(*seat) > rank(*donor)) donor = seat;
  }
  return donor;
}

void Connections::serve_waiters(Instant now) {
  if (waiting_ == 0) return;
  Tally held = tally();
  auto promised = std::ranges::count_if(seats_, [](const Seat* seat) { return seat->is_recalled_; });
  for (Seat* waiter : waiters_in_turn(held)) {
    const bool has_room = may_dial(*waiter, held, now);
    // A donor's thread may be held up, and a stream cannot use another's connection.
    const bool must_dial =
        has_room && (now - waiter->since_ >= waiter_tick || waiter->purpose_ == Purpose::stream);
    if (!must_dial && promised-- > 0) continue;
    if (Seat* donor = must_dial ? nullptr : find_donor(*waiter, held, has_room, now)) {
      donor->is_recalled_ = true;
      donor->call();
    } else if (has_room) {
      if (!held.admits(*waiter, capacity())) next_dial_above_ceiling_ = now + pause_after_refusal;
      waiter->grant({}, now);
      held.add(*waiter);
    } else if (census_) {
      note_shortage(now);
    }
  }
}

// Logs it, and has an idle connection find out whether there is more room by now.
void Connections::note_shortage(Instant now) {
  if (now >= next_warning_ && !ceiling_) {
    next_warning_ = now + pause_between_warnings;
    log::warning(
        "work waits for a database connection: {} is {}, and this node takes at most {}, to leave some to "
        "the application",
        census_->limit_name, census_->limit, limit_);
  }
  if (now < next_census_) return;
  const auto counter = std::ranges::find_if(seats_, [](const Seat* seat) {
    return seat->state_ == Seat::State::resting && seat->tie_ != Tie::transaction;
  });
  if (counter != seats_.end() && !std::exchange(needs_census_, true)) (*counter)->call();
}

// Only clients' work has the count repeated, so a node at rest counts nothing.
bool Connections::claim_census(const Seat& seat, Instant now) {
  const bool is_stale = seat.is_for_clients() && now >= next_census_ && seats_.size() > needed_connections;
  if (pooling_ != Pooling::none || !(needs_census_ || is_stale)) return false;
  needs_census_ = false;
  next_census_ = now + census_interval;
  counted_ = tally().open;
  return true;
}

void Connections::note_census(std::optional<Census> census, Instant now) {
  const std::lock_guard lock{mutex_};
  limit_ = census ? census->share(counted_) : no_connection_limit;
  census_ = std::move(census);
  if (tally().all > limit_) {
    for (Seat* seat : seats_) {
      if (seat->is_free()) seat->call();
    }
  }
  serve_waiters(now);
}

// A slow statement and a dead link look alike, but only a dead link keeps a ping from being answered. Behind
// a pooler, a ping would wait for a free backend like any other work.
void Connections::call_roll(Instant now) {
  if (pooling_ == Pooling::transactions || now - roll_called_at_ < overdue_after) return;
  roll_called_at_ = now;
  for (Seat* seat : seats_) {
    if (seat->is_open() && !seat->asked_at_) seat->asked_at_ = now;
    if (seat->state_ == Seat::State::resting) seat->call();
  }
}

// Whatever cut the silent connection may have cut all that were open then. Only an answer from one of those
// shows otherwise: after a firewall has forgotten its connections, new ones work.
void Connections::give_up_unanswered(const Seat& silent, Instant now) {
  const bool is_pooled = pooling_ == Pooling::transactions;
  const Instant asked_at = silent.asked_at_.value_or(now);
  const auto has_survived = [&](const Seat* seat) {
    return seat->signs_.first <= silent.signs_.last && seat->signs_.last >= asked_at;
  };
  if (!is_pooled && (now - asked_at < roll_call_time || std::ranges::any_of(seats_, has_survived))) return;
  for (Seat* seat : seats_) {
    if (is_pooled ? !seat->is_free() : !seat->is_open() || seat->signs_.last >= asked_at) continue;
    seat->doubt_ = asked_at;
    seat->call();
  }
}

Connections::Seat::Seat(net::Loop& loop, std::shared_ptr<Connections> connections, Purpose purpose,
                        Task on_call)
    : loop_{loop},
      all_{std::move(connections)},
      purpose_{purpose},
      on_call_{std::make_shared<Task>(std::move(on_call))},
      tie_{purpose == Purpose::stream ? Tie::session : Tie::none} {
  const Instant now = loop_.now();
  timer_.repeat(waiter_tick);
  const std::lock_guard lock{all_->mutex_};
  all_->seats_.push_back(this);
  enter(State::waiting, now);
  all_->serve_waiters(now);
}

Connections::Seat::~Seat() {
  const std::lock_guard lock{all_->mutex_};
  enter(State::finished, loop_.now());
  std::erase(all_->seats_, this);
  all_->serve_waiters(since_);
}

void Connections::Seat::enter(State state, Instant now) {
  if (state_ == State::waiting) --all_->waiting_;
  if (state == State::waiting) ++all_->waiting_;
  state_ = state;
  since_ = now;
  is_recalled_ = has_expired_ = false;
}

void Connections::Seat::grant(Grant grant, Instant now) {
  const bool is_usable = grant.connection && purpose_ != Purpose::stream;
  enter(grant.failure ? State::finished : is_usable ? State::busy : State::dialling, now);
  if (is_usable) signs_ = grant.connection->signs;
  grant_ = std::move(grant);
  call();
}

void Connections::Seat::call() {
  loop_.post([weak = std::weak_ptr{on_call_}] {
    if (const std::shared_ptr<Task> on_call = weak.lock()) (*on_call)();
  });
}

void Connections::Seat::on_timer() {
  const Instant now = loop_.now();
  const std::lock_guard lock{all_->mutex_};
  if (state_ == State::waiting) {
    all_->serve_waiters(now);
    if (state_ == State::waiting && now - since_ >= longest_wait_for_connection) {
      DatabaseError failure{DatabaseError::Kind::busy, "the database has no connection left for this node"};
      grant({.failure = std::move(failure)}, now);
    }
  } else if (state_ == State::busy && purpose_ != Purpose::stream && !grant_) {
    all_->call_roll(now);
  } else if (is_free()) {
    has_expired_ = true;
    call();
  }
}

std::optional<Connections::Grant> Connections::Seat::take_grant() {
  const std::lock_guard lock{all_->mutex_};
  if (grant_) timer_.stop();
  return std::exchange(grant_, std::nullopt);
}

void Connections::Seat::note_dialled(Pooling pooling) {
  const Instant now = loop_.now();
  const std::lock_guard lock{all_->mutex_};
  enter(State::busy, now);
  signs_ = {now, now};
  all_->pooling_ = pooling;
  all_->has_failed_ = false;
  const size_t open = all_->tally().open;
  if (open > all_->ceiling_) all_->ceiling_.reset();
  if (pooling == Pooling::transactions) all_->limit_ = no_connection_limit;
  all_->needs_census_ |= open > needed_connections || !all_->lost_backends_.empty();
  all_->serve_waiters(now);
}

// A stream may be refused for want of a WAL sender, which no waiting here would mend.
bool Connections::Seat::waits_after(const DialFailure& failure) {
  const Instant now = loop_.now();
  const std::lock_guard lock{all_->mutex_};
  enter(State::finished, now);
  const Tally held = all_->tally();
  if (failure.is_full && held.all > 0 && purpose_ != Purpose::stream) {
    all_->ceiling_ = held.all;
    all_->next_dial_above_ceiling_ = now + pause_after_refusal;
    if (now >= all_->next_refusal_warning_) {
      all_->next_refusal_warning_ = now + pause_between_warnings;
      log::warning("work waits for this node's {} database connections, since one more was refused: {}",
                   held.all, failure.message);
    }
    timer_.repeat(waiter_tick);
    enter(State::waiting, now);
    all_->serve_waiters(now);
    return true;
  }
  if (purpose_ == Purpose::stream) return false;
  all_->has_failed_ = true;
  // The others would fail in the same way, one after another.
  for (Seat* waiter : all_->waiters_in_turn(held)) {
    if (held.all == 0) waiter->grant({.failure = DatabaseError{.message = failure.message}}, now);
  }
  return false;
}

bool Connections::Seat::owes_census() {
  const std::lock_guard lock{all_->mutex_};
  return all_->claim_census(*this, loop_.now());
}

void Connections::Seat::work() {
  timer_.repeat(overdue_after);
  const std::lock_guard lock{all_->mutex_};
  const bool was_recalled = is_recalled_;
  has_worked_ = true;
  enter(State::busy, loop_.now());
  if (was_recalled) all_->serve_waiters(since_);
}

Connections::Duty Connections::Seat::rest(Tie tie) {
  const Instant now = loop_.now();
  timer_.repeat(idle_connection_life);
  const std::lock_guard lock{all_->mutex_};
  // A connection that was taken over, and has run nothing, has shown nothing.
  if (std::exchange(has_worked_, false)) signs_.last = now;
  enter(State::resting, now);
  tie_ = tie;
  if (now >= all_->next_dial_above_ceiling_ + refusal_memory) all_->ceiling_.reset();
  if (signs_.last >= asked_at_) asked_at_.reset();
  const Duty duty = find_duty(false, now);
  if (duty == Duty::none && tie == Tie::none) all_->serve_waiters(now);
  return duty;
}

Connections::Duty Connections::Seat::duty() {
  const Instant now = loop_.now();
  const std::lock_guard lock{all_->mutex_};
  if (state_ != State::resting) return Duty::none;
  const Duty duty = find_duty(true, now);
  if (duty == Duty::none) is_recalled_ = false;
  return duty;
}

Connections::Duty Connections::Seat::find_duty(bool is_idle, Instant now) {
  if (asked_at_) return Duty::ping;
  if (tie_ == Tie::transaction) return Duty::none;
  if (all_->claim_census(*this, now)) return Duty::census;
  if (tie_ == Tie::session) return Duty::none;
  const bool is_too_many = all_->seats_.size() > all_->limit_ && all_->tally().all > all_->limit_;
  const bool must_go = is_too_many || is_surplus(now) || all_->heir_of(*this, is_idle) != nullptr;
  return must_go ? Duty::give_back : Duty::none;
}

// The last one that can change hands stays, so that the next request need not wait for a dial.
bool Connections::Seat::is_surplus(Instant now) const {
  if (!has_expired_ || (now - since_ < warm_connection_life && all_->tally().keeps_warm(*this))) return false;
  return std::ranges::any_of(all_->seats_, [this](const Seat* seat) {
    return seat != this && seat->is_open() && seat->tie_ == Tie::none;
  });
}

void Connections::Seat::give_back(std::unique_ptr<Connection> connection) {
  const Instant now = loop_.now();
  timer_.stop();
  const std::lock_guard lock{all_->mutex_};
  Seat* heir = all_->heir_of(*this, true);
  if (connection) connection->signs = signs_;
  enter(State::finished, now);
  if (heir != nullptr) heir->grant({.connection = std::move(connection)}, now);
  all_->serve_waiters(now);
}

void Connections::Seat::note_lost(bool was_silent, std::string backend) {
  const Instant now = loop_.now();
  timer_.stop();
  const std::lock_guard lock{all_->mutex_};
  enter(State::finished, now);
  if (was_silent) {
    if (!backend.empty() && all_->lost_backends_.size() < max_lost_backends)
      all_->lost_backends_.emplace_back(std::move(backend));
    all_->needs_census_ = true;
    all_->give_up_unanswered(*this, now);
  }
  // What answers next may be another server.
  if (all_->tally().all == 0) {
    all_->ceiling_.reset();
    all_->needs_census_ = true;
  }
  all_->serve_waiters(now);
}

std::optional<Instant> Connections::Seat::take_doubt() {
  const std::lock_guard lock{all_->mutex_};
  return std::exchange(doubt_, std::nullopt);
}

}  // namespace fanlight::postgres
