#pragma once

#include <memory>
#include <mutex>

#include "base/fairness/fair_share.h"
#include "data/data_client.h"

namespace fanlight::data {

struct LiveQuery;

// An optional result in a fifth of the space. Every subscription holds two, and errors are rare.
class HeldResult {
 public:
  HeldResult() = default;
  explicit HeldResult(const PageResult& result)
      : page_{result.value_or(nullptr)},
        error_{result ? nullptr : std::make_unique<DataError>(result.error())} {}

  [[nodiscard]] bool is_empty() const { return !page_ && !error_; }
  [[nodiscard]] PageResult get() const { return error_ ? PageResult{fail_with(*error_)} : PageResult{page_}; }

 private:
  PagePtr page_;
  std::unique_ptr<DataError> error_;
};

// The link between a subscription on a worker and its live query on the data thread. It holds only the newest
// result, so a worker that falls behind skips results rather than queueing them.
class Subscriber : public std::enable_shared_from_this<Subscriber>, Pinned {
 public:
  Subscriber(net::Loop& worker, identity::IdentityPtr principal, std::shared_ptr<const QueryRequest> asked,
             Callback<PageResult> on_result, StepGroupPtr in_group = nullptr)
      : group{std::move(in_group)},
        request{std::move(asked)},
        identity{std::move(principal)},
        worker_{worker},
        report_{std::move(on_result)} {}

  // Called on the data thread. Replaces any result that the worker has not yet taken.
  void offer(const PageResult& result, RoundSpan span = {});

  // Called on the worker.
  void report(const PageResult& result) {
    if (!is_silenced_) report_(result);
  }

  // Called on the worker. No result is reported afterwards.
  void silence() { is_silenced_ = true; }

  const StepGroupPtr group;  // null if its results need not come in steps

  // Only the data thread uses these fields, from the join until it has confirmed the leave.
  std::shared_ptr<const QueryRequest> request;  // replaced by an equal one that others share
  identity::IdentityPtr identity;
  FairShare<Subscriber>::Claim memory{this};  // held from its arrival until it leaves or is evicted
  LiveQuery* query = nullptr;
  std::uint64_t first_round = 0;  // results of earlier rounds are not offered to this subscriber
  bool has_result = false;
  bool is_shown = false;  // in a group: its client holds a result for it

 private:
  void deliver();

  net::Loop& worker_;
  Callback<PageResult> report_;
  bool is_silenced_ = false;
  std::mutex mutex_;
  HeldResult newest_;
};

using SubscriberPtr = std::shared_ptr<Subscriber>;

}  // namespace fanlight::data
