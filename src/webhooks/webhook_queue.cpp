#include "webhooks/webhook_queue.h"

#include "base/crypto.h"
#include "base/monitoring/log.h"

namespace fanlight::webhooks {
namespace {

// Below the 100 KB that Express takes by default.
constexpr size_t max_batch_bytes = 90 * kilobyte;
constexpr Duration longest_retry_pause = 1min;
// After so many failures in a row the receiver counts as down, and the retries of all requests share one
// pace.
constexpr size_t failures_of_an_outage = 10;
constexpr std::string_view receiver_is_late =
    "it could not take them in time (webhook_delivery.max_queue, retry_for)";

}  // namespace

WebhookQueue::WebhookQueue(net::Loop& loop, net::HttpClient& client,
                           const config::WebhookDeliveryConfig& config, WebhookReceiver receiver)
    : loop_{loop},
      client_{client},
      config_{config},
      receiver_{std::move(receiver)},
      delivered_{"fanlight_webhook_events_total",
                 "Events that a webhook's receiver took.",
                 {{"receiver", receiver_.name}}},
      failures_{"fanlight_webhook_failures_total",
                "Webhook requests that got no 2xx.",
                {{"receiver", receiver_.name}}},
      dropped_{"fanlight_webhook_dropped_total",
               "Events that were given up before a receiver took them.",
               {{"receiver", receiver_.name}}} {}

void WebhookQueue::send(std::string event, Owner owner, Subject subject) {
  const std::lock_guard lock{mutex_};
  const size_t dropped = backlog_.add({std::move(event), subject, loop_.now(), wall_now()}, owner);
  untold_drops_ += dropped;
  dropped_.add(dropped);
  wake();
}

void WebhookQueue::note_crash() {
  const std::lock_guard lock{mutex_};
  ++untold_drops_;
  wake();
}

void WebhookQueue::note_doubt() {
  const std::lock_guard lock{mutex_};
  has_untold_doubt_ = true;
}

// The caller holds the mutex.
void WebhookQueue::wake() {
  if (!std::exchange(is_awake_, true)) loop_.post([this] { advance(); });
}

void WebhookQueue::finish(Task done) {
  is_finishing_ = true;
  when_finished_ = std::move(done);
  for (auto& [due, delivery] : std::exchange(paused_, {})) paused_.emplace(loop_.now(), std::move(delivery));
  advance();
}

bool WebhookQueue::abandon() {
  size_t left = backlog_.size();
  if (first_attempt_) left += first_attempt_->event_count;
  if (retry_) left += retry_->event_count;
  for (const auto& [due, delivery] : paused_) left += delivery.event_count;
  dropped_.add(left);
  log_drops("the server is stopping");
  return receiver_.is_told_of_drops && (left > 0 || untold_drops_ > 0 || first_attempt_ || has_failures());
}

// Starts whichever of the two kinds of attempt can start.
void WebhookQueue::advance() {
  if (!retry_) start_due_retry();
  if (first_attempt_) return;
  take_batch();
  if (first_attempt_) return attempt(first_attempt_);
  if (!has_failures()) log_drops(receiver_is_late);
  if (when_finished_ && !retry_) std::exchange(when_finished_, nullptr)();
}

void WebhookQueue::start_due_retry() {
  Instant due = paused_.empty() ? never : paused_.begin()->first;
  if (due == never) return retry_timer_.stop();
  if (failures_in_a_row_ >= failures_of_an_outage && !is_finishing_)
    due = std::max<Instant>(due, last_retry_ + config_.first_retry);
  if (const Instant now = loop_.now(); due > now)
    return retry_timer_.start(std::chrono::ceil<Duration>(due - now));
  last_retry_ = loop_.now();
  retry_ = std::move(paused_.extract(paused_.begin()).mapped());
  paused_memory_ -= retry_->memory();
  attempt(retry_);
}

// Fills first_attempt_, if there is something to send. While a receiver fails everything, the requests that
// are set aside stop at a quarter of max_queue, and the rest stays in the backlog.
void WebhookQueue::take_batch() {
  const std::lock_guard lock{mutex_};
  const bool has_only_drops = receiver_.is_told_of_drops && untold_drops_ > 0 && !has_failures();
  is_awake_ = (backlog_.next() != nullptr || has_only_drops) && paused_memory_ <= config_.max_queue / 4;
  if (!is_awake_) return;
  Delivery delivery{.batch = {.id = to_hex(random_bytes(16)),
                              .events = "[",
                              .dropped = std::exchange(untold_drops_, 0),
                              .is_doubted = std::exchange(has_untold_doubt_, false)},
                    .next_pause = config_.first_retry};
  WebhookBatch& batch = delivery.batch;
  for (; backlog_.next() != nullptr && delivery.event_count < receiver_.max_batch; backlog_.pop()) {
    const Backlog::Event& next = *backlog_.next();
    if (delivery.event_count > 0 && batch.events.size() + next.json.size() >= max_batch_bytes) break;
    if (delivery.event_count == 0) batch.time = next.time;
    batch.events.append(delivery.event_count++ == 0 ? "" : ",").append(next.json);
    delivery.subjects.push_back(next.subject);
    delivery.deadline = next.since + config_.retry_for;
  }
  batch.events += ']';
  if (delivery.subjects.empty()) delivery.subjects.push_back(Subject::everything);
  first_attempt_ = std::move(delivery);
}

void WebhookQueue::attempt(std::optional<Delivery>& in_flight) {
  WebhookRequest request = receiver_.seal(in_flight->batch);
  request.headers.emplace_back("Content-Type: application/json");
  client_.send({receiver_.url, std::move(request.headers), std::move(request.body), config_.timeout},
               [this, &in_flight](const Result<net::HttpAnswer>& reply) {
                 on_reply(*std::exchange(in_flight, std::nullopt), reply);
                 advance();
               });
}

void WebhookQueue::on_reply(Delivery delivery, const Result<net::HttpAnswer>& reply) {
  log_drops(receiver_is_late);
  if (reply && reply->status / 100 == 2) {
    delivered_.add(delivery.event_count);
    failures_in_a_row_ = 0;
    if (!has_failures() && !std::exchange(last_failure_, {}).empty())
      log::info("the webhook {} works again", receiver_.name);
    const std::lock_guard lock{mutex_};
    return release(delivery);
  }
  failures_.add();
  ++failures_in_a_row_;
  const std::string failure = reply ? fmt::format("it answered {}", reply->status) : reply.error();
  if (std::exchange(last_failure_, failure) != failure)
    log::warning("the webhook {} failed: {}", receiver_.name, failure);
  on_failure(std::move(delivery));
}

// Sets the delivery aside, or drops it if its time is up. A batch without events, which only reports drops,
// is retried until there are new events whose batch can carry the count.
void WebhookQueue::on_failure(Delivery delivery) {
  const Instant now = loop_.now();
  const std::lock_guard lock{mutex_};
  if (!is_finishing_ && (delivery.event_count == 0 ? !backlog_.empty() : now >= delivery.deadline)) {
    dropped_.add(delivery.event_count);
    untold_drops_ += delivery.batch.dropped + delivery.event_count;
    return release(delivery);
  }
  for (const Subject subject : delivery.subjects) backlog_.hold(subject);
  const Instant due = is_finishing_ ? never : std::min<Instant>(now + delivery.next_pause, delivery.deadline);
  delivery.next_pause = std::min(2 * delivery.next_pause, std::max(longest_retry_pause, config_.first_retry));
  paused_memory_ += delivery.memory();
  paused_.emplace(due, std::move(delivery));
}

// The caller holds the mutex.
void WebhookQueue::release(const Delivery& delivery) {
  for (const Subject subject : delivery.subjects) backlog_.release(subject);
}

void WebhookQueue::log_drops(std::string_view cause) {
  const size_t total = dropped_.value();
  if (total == logged_drops_) return;
  log::warning("events dropped for the webhook {}: {}; {}", receiver_.name, total - logged_drops_, cause);
  logged_drops_ = total;
}

}  // namespace fanlight::webhooks
