#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "identity/keys/key_set.h"
#include "net/http/http_client.h"
#include "net/service.h"

namespace fanlight::identity {

// The secrets and keys in force. It fetches the provider's keys, and checks public-key signatures, on a
// service's loop, so that a storm of sign-ins holds up no worker. Any thread may call it.
class KeyRing : Pinned {
 public:
  // It has no secret and no key until the first reload().
  explicit KeyRing(net::Loop& loop) : verifier_{loop, *this} {}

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
  // The part of the ring that belongs to the loop.
  class Verifier : Pinned {
   public:
    Verifier(net::Loop& loop, KeyRing& ring) : loop_{loop}, ring_{ring} {}

    void verify(std::string token, Duration leeway, Callback<Verdict> done) {
      enqueue({std::move(token), leeway, std::move(done)});
    }
    void fetch() {
      if (fetching_.is_idle()) fetching_.spawn(fetch_keys());
    }

   private:
    struct Check {
      std::string token;
      Duration leeway;
      Callback<Verdict> done;
      bool has_waited = false;  // for a fetch
    };

    void enqueue(Check check);
    void run_next();
    [[nodiscard]] std::optional<Verdict> judge(const Check& check);
    [[nodiscard]] Verdict without_key(const Jwt& token, bool is_just_fetched) const;
    Async<> fetch_keys();
    void report(const Result<void>& adopted);

    net::Loop& loop_;
    KeyRing& ring_;
    std::optional<net::HttpClient> client_;
    std::deque<Check> queue_;
    std::vector<Check> awaiting_keys_;
    size_t awaiting_weight_ = 0;
    WallTime fetch_began_;
    Instant next_fetch_on_demand_;
    std::string last_failure_;  // empty if the last fetch worked
    net::Timer refresh_timer_{loop_, [this] { fetch(); }};
    Scope fetching_;
  };

  [[nodiscard]] Result<void> adopt(const std::string& url, const Result<net::HttpAnswer>& answer);

  mutable std::mutex mutex_;  // guards the two members below
  KeySetPtr current_ = std::make_shared<const KeySet>();
  std::string adopted_text_;
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<size_t> queued_weight_ = 0;
  net::Service<Verifier> verifier_;
};

}  // namespace fanlight::identity
