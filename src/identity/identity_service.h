#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "identity/accounts/credential_rechecker.h"
#include "identity/revocation/postdated_tokens.h"
#include "identity/revocation/revocation_store.h"
#include "net/service.h"

namespace fanlight::identity {

// Looks up what a credential itself cannot tell: revocations, API keys and accounts. It has a thread of its
// own, so that sign-ins do not wait behind data reads. Any thread may call it, and answers come on the
// caller's loop.
class IdentityService : Pinned {
 public:
  // Urgent rechecks, which a caller is waiting for, have their own database connection, so that periodic
  // rechecks do not hold them up.
  enum class Pace : char { urgent, periodic };

  [[nodiscard]] static Result<std::unique_ptr<IdentityService>> open(const config::Config& config);

  explicit IdentityService(const config::Config& config);

  // `on_foreign` is called on the service's thread for each revocation that did not come from a request to
  // this node: those that other nodes have stored since it started, and those that lasting_sign_out() makes.
  void start(std::function<void(const Revocation&)> on_foreign);
  void stop() { thread_.stop(); }

  [[nodiscard]] RevocationList& revocations() { return revocations_; }
  [[nodiscard]] PostdatedTokens& postdated_tokens() { return postdated_tokens_; }

  // Whether the stored revocations have been read. Until then no token can be told from a revoked one.
  [[nodiscard]] bool is_ready() const { return is_ready_; }

  // Answers after the next attempt to read the stored revocations, whether or not it succeeds.
  void try_to_get_ready(net::Loop& caller, Task done);

  // Answers once the revocation is stored, and no earlier than its `issued_before`, so that a token which is
  // signed after the answer is not revoked.
  void store(Revocation revocation, net::Loop& caller, Callback<Result<void>> done);

  // Call it only if there is a database. See CredentialRechecker.
  void recheck_credentials(std::vector<PrincipalPtr> principals, Pace pace, net::Loop& caller,
                           Callback<std::vector<Verdict>> done);

 private:
  void catch_up();
  void read_own_file();
  void take(const RevocationStore::Page& page);
  void find_missing();
  void put_back();
  void send_due_answers();
  void keep_sign_outs(const std::vector<PrincipalPtr>& asked, const std::vector<Verdict>& verdicts);

  net::LoopThread thread_;
  RevocationList revocations_;
  PostdatedTokens postdated_tokens_;
  std::unique_ptr<RevocationStore> store_;
  std::filesystem::path unread_data_dir_;     // with revocations from before the server had a shared store
  std::optional<RevocationList> read_again_;  // while `store_` is being searched for what it lacks
  std::deque<Revocation> missing_;
  std::string last_put_back_failure_;
  bool is_putting_back_ = false;
  std::function<void(const Revocation&)> on_foreign_;
  std::atomic<bool> is_ready_ = false;
  bool is_reading_ = false;
  std::string last_failure_;
  std::vector<Task> waiting_for_read_;
  std::multimap<WallTime, Task> held_answers_;
  CredentialRechecker urgent_;
  CredentialRechecker periodic_;
  net::Timer next_read_{thread_.loop(), [this] { catch_up(); }};
  net::Timer next_answer_{thread_.loop(), [this] { send_due_answers(); }};
  net::Timer sweeper_{thread_.loop(), [this] {
                        revocations_.forget_lapsed();
                        postdated_tokens_.forget_lapsed(wall_now());
                      }};
};

}  // namespace fanlight::identity
