#pragma once

#include <atomic>
#include <mutex>

#include "identity/keys/key_set.h"
#include "net/http/http_client.h"
#include "net/service.h"

namespace fanlight::identity {

// The secrets and keys in force. It fetches the provider's keys, and checks public-key signatures, on a
// thread of its own, so that a storm of sign-ins holds up no worker. Any thread may call it.
class KeyRing : Pinned {
 public:
  [[nodiscard]] static Result<std::unique_ptr<KeyRing>> open(const config::AuthConfig& config);

  void start() { thread_.start(); }
  void stop() { thread_.stop(); }

  // Takes the secrets, the key file, the jwks settings, the issuer, the audience and the claims' names, and
  // fetches again. After a failure nothing has changed. Clients that have signed in stay signed in.
  [[nodiscard]] Result<void> reload(const config::AuthConfig& config);

  // version() changes just after current() does, and is cheaper to call, since it takes no lock.
  [[nodiscard]] KeySetPtr current() const;
  [[nodiscard]] std::uint64_t version() const { return version_; }

  // False while there is a jwks_url and no key at all.
  [[nodiscard]] bool is_ready() const;

  // For a token that is not signed with a secret. Answers on the caller's loop.
  void verify(std::string_view token, Duration leeway, net::Loop& caller, Callback<Verdict> done);

 private:
  struct Check {
    std::string token;
    Duration leeway;
    net::Loop* caller;
    Callback<Verdict> done;

    [[nodiscard]] size_t weight() const;
  };

  void run(Check check, bool may_fetch);
  void finish(Check check, Verdict verdict);
  [[nodiscard]] Verdict without_key(const Jwt& token, bool is_just_fetched) const;
  void fetch();
  void take(const std::string& url, const Result<net::HttpAnswer>& answer);
  [[nodiscard]] Result<void> adopt(const std::string& url, const Result<net::HttpAnswer>& answer);

  net::LoopThread thread_;
  mutable std::mutex mutex_;
  KeySetPtr current_ = std::make_shared<const KeySet>();
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<size_t> queued_weight_ = 0;

  // The rest belongs to the thread.
  std::optional<net::HttpClient> client_;
  std::vector<Check> awaiting_keys_;
  size_t awaiting_weight_ = 0;
  bool is_fetching_ = false;
  WallTime fetch_began_;
  Instant next_fetch_on_demand_;
  std::string adopted_text_;
  std::string last_failure_;  // empty if the last fetch worked
  net::Timer refresh_timer_{thread_.loop(), [this] { fetch(); }};
};

}  // namespace fanlight::identity
