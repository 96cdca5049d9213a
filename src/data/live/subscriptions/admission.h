#pragma once

#include "base/fairness/fair_queue.h"
#include "base/fairness/fair_share.h"
#include "base/sizes.h"
#include "data/live/subscriptions/subscriber.h"
#include "net/loop.h"

namespace fanlight::data {

// About what each takes in memory, without rows.
inline constexpr size_t subscriber_weight = kilobyte;
inline constexpr size_t live_query_weight = kilobyte;
inline constexpr size_t form_weight = 32 * kilobyte;
[[nodiscard]] inline size_t request_weight(const QueryRequest& request) {
  size_t size = request.json.size();
  for (const auto& each : request.parameters) size += sizeof(each) + each.first.size() + each.second.size();
  return size;
}
[[nodiscard]] inline size_t shape_weight(const QueryRequest& request) {
  return 6 * kilobyte + 20 * request_weight(request);
}

// Lets new subscribers in, with owners taking turns, and keeps their memory within a limit. When that is
// short, the newest subscriptions of whoever holds most are ended.
//
// Rows are shared, so weighing them is slow. It is done only when an upper bound reaches the limit.
class LiveAdmission : Pinned {
 public:
  struct Callbacks {
    Callback<const SubscriberPtr&> join;
    Callback<const SubscriberPtr&> leave;
    Task weigh;  // corrects the claims of the subscribers that have joined
  };

  LiveAdmission(net::Loop& loop, size_t max_memory, Callbacks callbacks)
      : loop_{loop}, callbacks_{std::move(callbacks)}, memory_{max_memory} {}

  void arrive(const SubscriberPtr& subscriber);
  void depart(const SubscriberPtr& subscriber);

  // Takes RowStore::bytes_added(). Subscribers are ended later, never within the call.
  void note_rows(size_t bytes_added);

 private:
  void admit(const SubscriberPtr& subscriber);
  void schedule();
  void admit_some();
  [[nodiscard]] bool may_be_short() const;
  void shed();

  net::Loop& loop_;
  Callbacks callbacks_;
  FairShare<Subscriber> memory_;
  FairQueue<SubscriberPtr> waiting_;
  size_t joined_this_turn_ = 0;
  size_t row_bytes_added_ = 0;
  size_t row_bytes_weighed_ = 0;
  bool is_scheduled_ = false;
};

}  // namespace fanlight::data
