#include "channels/broker/store_lane.h"

#include <algorithm>

#include "base/check.h"
#include "base/monitoring/log.h"
#include "base/monitoring/metrics.h"

namespace fanlight::channels {
namespace {

constexpr size_t max_waiting_bytes = 64 * megabyte;
constexpr size_t max_batch_bytes = 4 * megabyte;
constexpr size_t max_arrival_bytes = 16 * megabyte;
constexpr size_t max_queries = 2000;
constexpr size_t max_read_bytes = 48 * megabyte;  // PostgreSQL's sessions take 64 MB
constexpr size_t largest_envelope = 4 * kilobyte;

// How long senders wait to learn what became of a batch whose answer was lost.
constexpr auto doubt_patience = 5s;

constexpr Duration first_open_pause = 50ms;
constexpr Duration longest_open_pause = 1s;

const Counter store_commits_total{"fanlight_store_commits_total",
                                  "Batches of messages that this server has stored."};
const Counter store_refusals_total{"fanlight_store_refused_total",
                                   "Publishes that failed because the store was away or too far behind."};

size_t largest_answer(const ChannelStore& store, const PageQuery& query, size_t max_message_size) {
  if (query.max_count == 0) return 0;
  const size_t message = max_message_size + largest_envelope;
  return std::min(query.max_count * message, history_page_bytes + message) + store.page_surplus(message);
}

}  // namespace

StoreLane::StoreLane(net::Loop& loop, const config::Config& config, ChannelStore& store,
                     const BytesInFlight& in_flight, Observer& observer)
    : loop_{loop},
      config_{config},
      store_{store},
      in_flight_{in_flight},
      observer_{observer},
      append_bytes_{max_waiting_bytes},
      open_pause_{first_open_pause} {
  schedule();
}

void StoreLane::append(std::shared_ptr<Message> message, HubCallback<MessagePtr> done) {
  loop_.check_thread();
  const Owner owner = message->owner;
  const size_t weight = weight_of(*message);
  // While there is any room, a message of any size fits.
  if (!append_bytes_.admits(owner, 0)) return refuse(owner, HubError::store_is_behind, std::move(done));
  Append append{std::move(message), std::move(done)};
  append_bytes_.grant(append.bytes, owner, weight);
  appends_.push(owner, std::move(append));
  schedule();
}

void StoreLane::refuse(Owner owner, HubError error, HubCallback<MessagePtr> done) {
  appends_.push(owner, {nullptr, std::move(done), error});
  schedule();
}

void StoreLane::read(PageQuery query, Owner owner, Callback<const PageQuery&, StoredPage*> done) {
  loop_.check_thread();
  reads_.push(owner, {std::move(query), owner, std::move(done)});
  schedule();
}

void StoreLane::on_failure(const StoreFailure& failure) {
  is_open_ = false;
  if (!failure.reason.empty() && std::exchange(logged_reason_, failure.reason) != failure.reason)
    log::error("the channels' store is unavailable: {}", failure.reason);
  schedule();
}

void StoreLane::on_arrival(ChannelArrival arrival) {
  if (arrival_bytes_ <= max_arrival_bytes) {
    arrival_bytes_ += sizeof(ChannelArrival) + arrival.key.size();
    for (const MessagePtr& message : arrival.messages) arrival_bytes_ += weight_of(*message);
    arrivals_.push_back(std::move(arrival));
  }
  if (!is_busy_) pass_arrivals_on();
}

// While the workers are congested, only the news is passed on. The messages are read from the store later.
void StoreLane::pass_arrivals_on() {
  for (const ChannelArrival& arrival : arrivals_) {
    if (!in_flight_.is_congested()) observer_.on_messages(arrival.key, arrival.messages);
    observer_.on_news(arrival.key, arrival.newest);
  }
  arrivals_.clear();
  if (std::exchange(arrival_bytes_, 0) > max_arrival_bytes) observer_.on_news_lost();
}

void StoreLane::schedule() {
  if (std::exchange(is_scheduled_, true)) return;
  loop_.at_turn_end([this] { advance(); });
}

void StoreLane::advance() {
  is_scheduled_ = false;
  if (is_away_) refuse_waiting();
  if (is_busy_) return;
  pass_arrivals_on();
  if (!is_open_) {
    if (opening_.is_idle()) opening_.spawn(open());
    return;
  }
  if (doubt_ends_) return send_batch();
  while (!appends_.is_empty() && !appends_.front().message) refuse(appends_.pop());
  if (in_flight_.is_congested()) return congestion_timer_.start(1ms);
  if (!reads_.is_empty() && (has_just_appended_ || appends_.is_empty())) return send_reads();
  if (appends_.is_empty()) return;
  gather_batch();
  send_batch();
}

Async<> StoreLane::open() {
  is_busy_ = true;
  const StoreResult<> outcome = co_await store_.open(*this);
  is_busy_ = false;
  const bool was_away = std::exchange(is_away_, !outcome);
  if (is_away_) {
    if (!was_away) observer_.on_away();
    on_failure(outcome.error());
  } else {
    if (was_away && !std::exchange(logged_reason_, {}).empty()) log::info("the channels' store is available");
    is_open_ = true;
    observer_.on_news_lost();
    schedule();
  }
  open_pause_ = is_away_ ? std::min(open_pause_ * 3 / 2, longest_open_pause) : first_open_pause;
  co_await loop_.sleep(open_pause_);
  schedule();
}

void StoreLane::gather_batch() {
  ++batch_.number;
  for (size_t bytes = 0; !appends_.is_empty() && bytes < max_batch_bytes;) {
    const Append& append = batched_.emplace_back(appends_.pop());
    bytes += append.bytes.amount();
    if (append.message) batch_.messages.push_back(append.message);
  }
}

void StoreLane::send_batch() {
  CHECK(!is_busy_);
  is_busy_ = has_just_appended_ = true;
  store_.append(batch_, std::bind_front(&StoreLane::on_appended, this));
}

void StoreLane::on_appended(const StoreResult<std::vector<Position>>& positions) {
  is_busy_ = false;
  if (positions) {
    // Messages that arrived meanwhile may be numbered before the batch's, so they are offered first.
    for (const ChannelArrival& arrival : arrivals_) observer_.on_messages(arrival.key, arrival.messages);
    store_commits_total.add();
    logged_reason_.clear();
    for (size_t index = 0; index < positions->size(); ++index)
      batch_.messages[index]->position = (*positions)[index];
  } else {
    on_failure(positions.error());
    const StoreFailure::Fate fate = positions.error().fate;
    may_be_stored_ |= fate == StoreFailure::Fate::in_doubt;
    if (fate != StoreFailure::Fate::refused && !doubt_ends_) doubt_ends_ = loop_.now() + doubt_patience;
    if (doubt_ends_ > loop_.now()) return;
  }
  schedule();  // first, so that the next batch leaves before the answers wake the workers
  answer_batch(positions.has_value());
  pass_arrivals_on();
}

void StoreLane::answer_batch(bool is_stored) {
  const bool may_be_stored = std::exchange(may_be_stored_, false);
  batch_.messages.clear();
  doubt_ends_.reset();
  for (Append& append : std::exchange(batched_, {}))
    is_stored&& append.message ? append.done(std::move(append.message))
                               : refuse(std::move(append), may_be_stored);
}

void StoreLane::refuse(Append append, bool may_be_stored) {
  if (append.refusal != HubError::stored_too_much) store_refusals_total.add();
  append.done(fail_with(may_be_stored && append.message ? HubError::in_doubt : append.refusal));
}

void StoreLane::send_reads() {
  CHECK(!is_busy_);
  is_busy_ = true;
  has_just_appended_ = false;
  size_t bytes = 0;
  while (!reads_.is_empty()) {
    bytes += largest_answer(store_, reads_.front().query, config_.hub.max_message_size);
    if (queries_.size() == max_queries || (!queries_.empty() && bytes > max_read_bytes)) break;
    queries_.push_back(reading_.emplace_back(reads_.pop()).query);
  }
  store_.read(queries_, std::bind_front(&StoreLane::on_read, this));
}

// A read gets a second try, since its failure may be the first sign of a stale connection or a new epoch.
void StoreLane::on_read(StoreResult<std::vector<StoredPage>> pages) {
  is_busy_ = false;
  if (!pages) on_failure(pages.error());
  queries_.clear();
  std::vector<Read> answered = std::exchange(reading_, {});
  for (size_t index = 0; index < answered.size(); ++index) {
    Read& read = answered[index];
    if (!pages && !std::exchange(read.has_failed, true)) {
      const Owner owner = read.owner;
      reads_.push(owner, std::move(read));
    } else {
      read.done(read.query, pages ? &(*pages)[index] : nullptr);
    }
  }
  pass_arrivals_on();
  schedule();
}

void StoreLane::refuse_waiting() {
  for (FairQueue<Read> waiting = std::exchange(reads_, {}); !waiting.is_empty();) {
    Read read = waiting.pop();
    read.done(read.query, nullptr);
  }
  if (doubt_ends_ > loop_.now()) return;
  answer_batch(false);
  for (FairQueue<Append> waiting = std::exchange(appends_, {}); !waiting.is_empty();) refuse(waiting.pop());
}

}  // namespace fanlight::channels
