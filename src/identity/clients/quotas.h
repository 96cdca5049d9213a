#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "base/ip_address.h"
#include "base/pinned.h"
#include "base/result.h"
#include "config/config.h"
#include "identity/principal.h"

// Limits that hold for a caller over all its connections, on all workers. A caller is a user, an API key or
// the service key; an impersonation counts against its administrator. Any thread may use them.
namespace fanlight::identity {

// Counts data requests in a fixed window that opens with the caller's first.
class DataRate : Pinned {
 public:
  struct Excess {
    size_t limit;
    std::string_view source;  // of the limit
    std::chrono::seconds retry_after;
  };

  explicit DataRate(const config::RateLimitConfig& config) : config_{config} {}

  // The address matters only for a principal without a user.
  [[nodiscard]] Result<void, Excess> charge(const Principal& principal, const IpAddress& address,
                                            Instant now);

 private:
  struct Window {
    Instant ends;
    size_t spent = 0;
  };

  const config::RateLimitConfig& config_;
  std::mutex mutex_;
  absl::flat_hash_map<size_t, Window> windows_;  // by a hash of the caller
  std::deque<size_t> oldest_first_;
};

// How much of something each caller holds.
class Holdings : Pinned {
 public:
  // Given back when it is destroyed.
  class Share : Pinned {
   public:
    Share(Holdings& holdings, std::string caller, size_t amount)
        : holdings_{holdings}, caller_{std::move(caller)}, amount_{amount} {}
    ~Share();

    [[nodiscard]] bool belongs_to(const Principal& principal) const;

   private:
    Holdings& holdings_;
    std::string caller_;
    size_t amount_;
  };

  // Null if the caller would have more than `limit`. The address matters only for a principal without a user.
  [[nodiscard]] std::unique_ptr<Share> take(const Principal& principal, const IpAddress& address,
                                            size_t amount, size_t limit);

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::string, size_t> held_;
};

struct Quotas {
  DataRate data_rate;
  Holdings sockets;
  Holdings long_query_text;
};

}  // namespace fanlight::identity
