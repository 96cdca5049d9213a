#include "data/live/subscriptions/admission.h"

#include "base/monitoring/metrics.h"
#include "data/live/route/site_index.h"
#include "data/live/subscriptions/live_query.h"

namespace fanlight::data {
namespace {

// A join can take a millisecond, and rounds must go on meanwhile.
constexpr size_t joins_per_turn = 32;

const Counter evicted_subscriptions{
    "fanlight_live_evicted_total",
    "Live subscriptions that were ended because their owner held most of server.max_subscription_memory."};

}  // namespace

void LiveAdmission::arrive(const SubscriberPtr& subscriber) {
  const Owner owner = subscriber->identity->owner;
  memory_.grant(subscriber->memory, owner, subscriber_weight + request_weight(*subscriber->request));
  if (waiting_.is_empty() && joined_this_turn_ < joins_per_turn && !may_be_short()) {
    admit(subscriber);
  } else {
    waiting_.push(owner, subscriber);
  }
  schedule();
}

// Until it is weighed, a subscriber is taken to share nothing.
void LiveAdmission::admit(const SubscriberPtr& subscriber) {
  ++joined_this_turn_;
  subscriber->memory.resize(subscriber_weight + live_query_weight + shape_weight(*subscriber->request));
  callbacks_.join(subscriber);
  if (subscriber->query != nullptr && subscriber->query->shape->sites->all().size() == 1)
    subscriber->memory.resize(subscriber->memory.amount() + form_weight);
}

void LiveAdmission::depart(const SubscriberPtr& subscriber) {
  subscriber->memory.release();
  callbacks_.leave(subscriber);
}

void LiveAdmission::note_rows(size_t bytes_added) {
  row_bytes_added_ = bytes_added;
  if (may_be_short()) schedule();
}

void LiveAdmission::schedule() {
  if (!std::exchange(is_scheduled_, true)) loop_.post([this] { admit_some(); });
}

void LiveAdmission::admit_some() {
  is_scheduled_ = false;
  if (may_be_short()) shed();
  for (joined_this_turn_ = 0; !waiting_.is_empty() && joined_this_turn_ < joins_per_turn;) {
    const SubscriberPtr subscriber = waiting_.pop();
    if (subscriber->memory.is_held()) admit(subscriber);
  }
  if (!waiting_.is_empty() || may_be_short()) schedule();
}

bool LiveAdmission::may_be_short() const {
  return memory_.total() + (row_bytes_added_ - row_bytes_weighed_) > memory_.limit();
}

// Leaves at least a sixteenth free, so that weighing stays rare.
void LiveAdmission::shed() {
  callbacks_.weigh();
  row_bytes_weighed_ = row_bytes_added_;
  const size_t limit = memory_.limit();
  const DataError error{
      Fault::unavailable, std::string{subscription_evicted},
      fmt::format("live queries may take {} bytes (server.max_subscription_memory), and this "
                  "caller's take the most; this one has ended",
                  limit)};
  while (memory_.total() > limit - limit / 16) {
    const SubscriberPtr subscriber = memory_.newest_of_largest()->shared_from_this();
    depart(subscriber);
    subscriber->offer(fail_with(error));
    evicted_subscriptions.add();
  }
}

}  // namespace fanlight::data
