#include "drivers/postgres/pool.h"

#include <algorithm>
#include <functional>

#include "base/check.h"

namespace fanlight::postgres {
namespace {

constexpr size_t max_waiting_batches = 40'000;
constexpr size_t max_waiting_per_owner = 2000;
constexpr auto max_wait_for_session = 10s;
constexpr auto pause_after_failed_dial = 250ms;

// What keeps an owner from the reserve, and how long work may run there.
constexpr size_t long_backlog = 32;
constexpr std::ptrdiff_t most_passed_over = 64;
constexpr auto slow_work_memory = 30s;
constexpr Duration reserve_timeout = 200ms;  // above a read's wait for a lock

DatabaseError pool_exhausted() {
  return {DatabaseError::Kind::busy,
          "every database connection that this caller may use is busy (database.pool_size)"};
}

}  // namespace

Pool::Pool(net::Loop& loop, const SessionOptions& options, size_t size, Waiting waiting)
    : loop_{loop},
      is_bounded_{waiting == Waiting::bounded},
      connections_{Connections::of(options.url)},
      waiting_{max_waiting_batches},
      pause_{loop,
             [this] {
               is_pausing_ = false;
               dispatch();
             }},
      expiry_{loop, [this] { fail_waiting(pool_exhausted(), loop_.now()); }} {
  while (sessions_.size() < size) {
    SessionEvents events{.on_connected = [this](const auto& error) { on_connected(error); }};
    idle_.push_back(&sessions_.emplace_back(loop, options, std::move(events)));
  }
  if (is_bounded_) expiry_.repeat(1s);
}

Async<Pool::Loan> Pool::lend(Owner owner, Owner source) {
  loop_.check_thread();
  Entry& entry = *owners_.try_emplace(owner).first;
  Pending<Loan> loan;
  if (is_bounded_ && (!waiting_.admits(owner, 1) || entry.second.backlog >= max_waiting_per_owner)) {
    loan.callback()(fail_with(pool_exhausted()));
  } else {
    Waiter waiter{loan.callback(), loop_.now() + max_wait_for_session};
    if (is_bounded_) waiting_.grant(waiter.place, owner, 1);
    entry.second.waiting.push(source, std::move(waiter));
    ++entry.second.backlog;
  }
  queue_or_forget(entry);
  dispatch();
  co_return co_await loan;
}

// Puts the owner in line if it has work that may start, and forgets it if it has none at all.
void Pool::queue_or_forget(Entry& entry) {
  Borrower& owner = entry.second;
  if (owner.is_in_line) return;
  if (!owner.waiting.is_empty() && (owner.running == 0 || owner.running < most_per_owner())) {
    owner.is_in_line = true;
    line_.push_back(&entry);
  } else if (owner.waiting.is_empty() && owner.running == 0) {
    owners_.erase(owners_.find(entry.first));
  }
}

size_t Pool::usable_sessions() const { return std::min(sessions_.size(), connections_->room_for_clients()); }

size_t Pool::most_per_owner() const { return std::max<size_t>(1, usable_sessions() / 2); }

bool Pool::is_slow(Owner owner) const { return slow_owners_.get(owner, loop_.now()).has_value(); }

bool Pool::is_heavy(Owner owner) const {
  const auto entry = owners_.find(owner);
  return (entry != owners_.end() && entry->second.backlog > long_backlog) || is_slow(owner);
}

// Those in the heavy line have waited longest, so they come first outside the reserve.
std::deque<Pool::Entry*>* Pool::next_line(bool is_reserve) {
  for (; is_reserve && !line_.empty() && is_heavy(line_.front()->first); line_.pop_front())
    heavy_line_.push_back(line_.front());
  if (!is_reserve && !heavy_line_.empty()) return &heavy_line_;
  if (!line_.empty()) return &line_;
  const auto last = heavy_line_.begin() + std::min(std::ssize(heavy_line_), most_passed_over);
  const auto quick =
      std::find_if(heavy_line_.begin(), last, [this](const Entry* entry) { return !is_slow(entry->first); });
  if (quick == last) return nullptr;
  std::rotate(heavy_line_.begin(), quick, quick + 1);
  return &heavy_line_;
}

// A borrower goes on inside this call, and may ask for another session or give one back.
void Pool::dispatch() {
  if (std::exchange(is_dispatching_, true)) return;
  bool lacks_session = false;
  while (!line_.empty() || !heavy_line_.empty()) {
    const size_t usable = usable_sessions();
    const bool is_reserve = usable > 1 && lent_outside_reserve_ >= usable - std::max<size_t>(1, usable / 4);
    std::deque<Entry*>* line = next_line(is_reserve);
    if (line == nullptr) break;
    Entry& entry = *line->front();
    Borrower& owner = entry.second;
    const auto open = std::find_if(idle_.rbegin(), idle_.rend(), std::mem_fn(&DatabaseSession::is_open));
    lacks_session = open == idle_.rend() && !owner.waiting.is_empty();
    if (lacks_session) break;
    line->pop_front();
    owner.is_in_line = false;
    if (owner.waiting.is_empty()) {
      queue_or_forget(entry);
      continue;
    }
    Callback<Loan> done = owner.waiting.pop().done;
    --owner.backlog;
    ++owner.running;
    if (!is_reserve) ++lent_outside_reserve_;
    Lease lease{*this, entry, **open, is_reserve};
    idle_.erase(std::next(open).base());
    queue_or_forget(entry);
    done(std::move(lease));
  }
  is_dispatching_ = false;
  if (lacks_session && !idle_.empty() && !is_pausing_) open_more();
}

// Has one session connecting for each piece of work that could start.
void Pool::open_more() {
  const size_t most = most_per_owner();
  auto wanted = -std::ranges::count_if(idle_, &DatabaseSession::is_connecting);
  for (const auto* line : {&heavy_line_, &line_}) {
    for (auto entry = line->begin(); entry != line->end() && wanted < std::ssize(idle_); ++entry) {
      const Borrower& owner = (*entry)->second;
      wanted += static_cast<std::ptrdiff_t>(
          std::min(owner.backlog, std::max(most, owner.running + 1) - owner.running));
    }
  }
  for (DatabaseSession* session : idle_) {
    if (!session->is_connecting() && wanted-- > 0) session->connect();
  }
}

// If the database is unreachable, all waiting work fails now. It would otherwise fail slowly, one job after
// another.
void Pool::on_connected(const std::optional<DatabaseError>& error) {
  if (error && std::ranges::none_of(sessions_, &DatabaseSession::is_open)) {
    fail_waiting(*error, never);
  } else if (error && !std::exchange(is_pausing_, true)) {
    pause_.start(pause_after_failed_dial);
  }
  dispatch();
}

void Pool::take_back(Lease& lease) {
  Entry& entry = lease.owner_;
  CHECK(entry.second.running > 0 && idle_.size() < sessions_.size());
  idle_.push_back(std::exchange(lease.session_, nullptr));
  if (const Instant now = loop_.now(); now - lease.since_ >= reserve_timeout)
    slow_owners_.set(entry.first, true, now + slow_work_memory, now);
  if (!lease.is_reserve_) --lent_outside_reserve_;
  --entry.second.running;
  queue_or_forget(entry);
}

// The next borrower is served later, so that cancelling one piece of work at shutdown starts no other.
Pool::Lease::~Lease() {
  if (session_ == nullptr) return;
  pool_.take_back(*this);
  if (!pool_.is_dispatching_) pool_.loop_.post([&pool = pool_] { pool.dispatch(); });
}

Duration Pool::Lease::timeout(Duration usual) const {
  return is_reserve_ ? std::min(usual, reserve_timeout) : usual;
}

Async<BatchResult> Pool::Lease::run(Batch batch) {
  BatchResult result;
  if (session_ == nullptr) {
    result.error.emplace().message = "the transaction has ended early";
    co_return result;
  }
  result = co_await session_->run(std::move(batch));
  if (!result.error && session_->is_in_transaction()) co_return result;
  pool_.take_back(*this);
  pool_.dispatch();
  co_return result;
}

void Pool::fail_waiting(const DatabaseError& error, Instant due_by) {
  for (auto& [name, owner] : owners_) {
    for (; !owner.waiting.is_empty() && owner.waiting.front().deadline <= due_by; --owner.backlog) {
      loop_.answer(owner.waiting.pop().done, Loan{fail_with(error)});
    }
  }
}

}  // namespace fanlight::postgres
