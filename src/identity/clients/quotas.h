#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "base/fairness/owner_memo.h"
#include "base/pinned.h"
#include "base/result.h"
#include "config/config.h"
#include "identity/principal.h"

// Limits that hold for a caller over all its connections, on all workers. A caller is a user, an API key or
// the service key; an impersonation counts against its administrator. Any thread may use them.
namespace fanlight::identity {

// Counts data requests: in a bucket by default, and in a fixed window that opens with the caller's first if
// the limit is a written one.
class DataRate : Pinned {
 public:
  struct Excess {
    size_t limit;
    Duration period;
    std::string_view source;  // of the limit
    std::chrono::seconds retry_after;
  };

  explicit DataRate(const config::RateLimitConfig& config) : config_{config} {}

  [[nodiscard]] Result<void, Excess> charge(const Principal& principal, Owner caller, Instant now);

 private:
  struct Window {
    Instant ends;
    size_t spent = 0;
  };

  // Returns how long the caller must wait, or zero.
  [[nodiscard]] Instant::duration charge_window(Owner caller, size_t limit, Instant now);

  const config::RateLimitConfig& config_;
  std::mutex mutex_;
  OwnerBuckets buckets_;
  absl::flat_hash_map<Owner, Window> windows_;
  std::deque<Owner> oldest_first_;
};

// How much of something each caller holds.
class Holdings : Pinned {
 public:
  // Given back when it is destroyed.
  class Share : Pinned {
   public:
    Share(Holdings& holdings, Owner caller, size_t amount)
        : holdings_{holdings}, caller_{caller}, amount_{amount} {}
    ~Share();

    [[nodiscard]] bool belongs_to(Owner caller) const { return caller_ == caller; }

   private:
    Holdings& holdings_;
    Owner caller_;
    size_t amount_;
  };

  // Null if the caller would have more than `limit`.
  [[nodiscard]] std::unique_ptr<Share> take(Owner caller, size_t amount, size_t limit);

 private:
  std::mutex mutex_;
  absl::flat_hash_map<Owner, size_t> held_;
};

struct Quotas {
  DataRate data_rate;
  Holdings sockets;
  Holdings long_query_text;
};

}  // namespace fanlight::identity
