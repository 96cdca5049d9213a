#include "drivers/postgres/pool.h"

#include <algorithm>

#include "base/check.h"

namespace fanlight::postgres {
namespace {

constexpr size_t max_waiting_batches = 20'000;
constexpr size_t max_waiting_per_owner = 2000;
constexpr auto max_wait_for_session = 10s;

DatabaseError pool_exhausted() {
  return {DatabaseError::Kind::busy,
          "every database connection that this caller may use is busy (database.pool_size)"};
}

}  // namespace

Pool::Pool(net::Loop& loop, const SessionOptions& options, size_t size, Waiting waiting)
    : loop_{loop},
      is_bounded_{waiting == Waiting::bounded},
      expiry_{loop, [this] { fail_waiting(pool_exhausted(), monotonic_now()); }} {
  while (sessions_.size() < size) idle_.push_back(&sessions_.emplace_back(loop, options));
  if (is_bounded_) expiry_.repeat(1s);
}

void Pool::run(const std::string& owner, BatchMaker make_batch, Callback<BatchResult> done, Sequel sequel) {
  loop_.check_thread();
  Entry& entry = *owners_.try_emplace(owner).first;
  if (is_bounded_ &&
      (waiting_ >= max_waiting_batches || entry.second.waiting.size() >= max_waiting_per_owner)) {
    loop_.answer(std::move(done), BatchResult{.error = pool_exhausted()});
  } else {
    entry.second.waiting.push_back(
        {std::move(make_batch), std::move(done), monotonic_now() + max_wait_for_session, std::move(sequel)});
    ++waiting_;
  }
  queue_or_forget(entry);
  dispatch();
}

// Puts the owner in line if it has work that may start, and forgets it if it has none at all.
void Pool::queue_or_forget(Entry& entry) {
  Owner& owner = entry.second;
  if (owner.is_in_line) return;
  if (!owner.waiting.empty() && owner.running < std::max<size_t>(1, sessions_.size() / 2)) {
    owner.is_in_line = true;
    line_.push_back(&entry);
  } else if (owner.waiting.empty() && owner.running == 0) {
    owners_.erase(owners_.find(entry.first));
  }
}

void Pool::dispatch() {
  while (!idle_.empty() && !line_.empty()) {
    Entry& entry = *line_.front();
    line_.pop_front();
    entry.second.is_in_line = false;
    if (!entry.second.waiting.empty()) start(entry);
    queue_or_forget(entry);
  }
}

void Pool::start(Entry& entry) {
  CHECK(waiting_ > 0 && !idle_.empty());
  Job job = std::move(entry.second.waiting.front());
  entry.second.waiting.pop_front();
  --waiting_;
  Batch batch = job.make_batch();
  if (batch.empty()) return;
  DatabaseSession* session = idle_.back();
  idle_.pop_back();
  ++entry.second.running;
  send(entry, *session, std::move(batch), std::move(job));
}

void Pool::send(Entry& entry, DatabaseSession& session, Batch batch, Job job) {
  session.run(std::move(batch), [this, &session, &entry, job = std::move(job)](BatchResult result) mutable {
    // Send the next batch at once. Later the session might have reconnected, and would run it outside its
    // transaction.
    Batch next = job.sequel && !result.error ? job.sequel(result) : Batch{};
    if (!next.empty()) return send(entry, session, std::move(next), std::move(job));
    CHECK(entry.second.running > 0 && idle_.size() < sessions_.size());
    idle_.insert(session.is_open() ? idle_.end() : idle_.begin(), &session);
    --entry.second.running;
    queue_or_forget(entry);
    // If the database is unreachable, fail all waiting work now. It would otherwise fail slowly, one job
    // after another.
    if (result.error && result.error->kind == DatabaseError::Kind::unavailable &&
        std::ranges::none_of(sessions_, &DatabaseSession::is_open))
      fail_waiting({.message = result.error->message}, never);
    dispatch();
    job.done(std::move(result));
  });
}

void Pool::fail_waiting(const DatabaseError& error, Instant due_by) {
  for (auto& [name, owner] : owners_) {
    for (; !owner.waiting.empty() && owner.waiting.front().deadline <= due_by; owner.waiting.pop_front()) {
      loop_.answer(std::move(owner.waiting.front().done), BatchResult{.error = error});
      --waiting_;
    }
  }
}

}  // namespace fanlight::postgres
