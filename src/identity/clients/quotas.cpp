#include "identity/clients/quotas.h"

#include <algorithm>

#include <absl/hash/hash.h>

namespace fanlight::identity {
namespace {

// Beyond this the oldest window closes early, so that a crowd locks nobody out.
constexpr size_t max_open_windows = 1'000'000;

std::string caller_of(const Principal& bearer, const IpAddress& address) {
  if (bearer.kind == Principal::Kind::api_key) return "key " + bearer.details->key_hash;
  if (bearer.kind == Principal::Kind::service_key) return "service";
  if (!bearer.uid.empty()) return "user " + bearer.uid;
  const auto site = address.site().bytes;
  return "site " + std::string{site.begin(), site.end()};
}

}  // namespace

Result<void, DataRate::Excess> DataRate::charge(const Principal& principal, const IpAddress& address,
                                                Instant now) {
  const Principal& bearer = principal.bearer();
  Excess excess{config_.per_user, "rate_limit.per_user"};
  if (bearer.uid.empty()) {
    excess = {config_.per_address, "rate_limit.per_address"};
  } else if (bearer.kind == Principal::Kind::api_key) {
    const auto own = bearer.details->rate_limit;
    excess = own ? Excess{*own, "the API key's own limit"} : Excess{config_.per_key, "rate_limit.per_key"};
  }
  if (excess.limit == 0 || bearer.kind == Principal::Kind::service_key) return {};
  const size_t caller = absl::HashOf(caller_of(bearer, address));

  const std::lock_guard lock{mutex_};
  while (!oldest_first_.empty() &&
         (oldest_first_.size() > max_open_windows || windows_[oldest_first_.front()].ends <= now)) {
    windows_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  const auto [entry, is_new] = windows_.try_emplace(caller, Window{now + config_.window});
  if (is_new) oldest_first_.push_back(caller);
  if (++entry->second.spent <= excess.limit) return {};
  // Workers read the time before they take the lock, so a window can close a moment late.
  excess.retry_after = std::max(1s, std::chrono::ceil<std::chrono::seconds>(entry->second.ends - now));
  return fail_with(excess);
}

Holdings::Share::~Share() {
  const std::lock_guard lock{holdings_.mutex_};
  size_t& held = holdings_.held_[caller_];
  held -= amount_;
  if (held == 0) holdings_.held_.erase(caller_);
}

bool Holdings::Share::belongs_to(const Principal& principal) const {
  return caller_ == caller_of(principal.bearer(), {});
}

std::unique_ptr<Holdings::Share> Holdings::take(const Principal& principal, const IpAddress& address,
                                                size_t amount, size_t limit) {
  if (amount > limit) return nullptr;
  std::string caller = caller_of(principal.bearer(), address);
  {
    const std::lock_guard lock{mutex_};
    size_t& held = held_[caller];
    if (held > limit - amount) return nullptr;
    held += amount;
  }
  return std::make_unique<Share>(*this, std::move(caller), amount);
}

}  // namespace fanlight::identity
