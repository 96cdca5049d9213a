#pragma once

#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "config/config.h"
#include "drivers/postgres/session.h"
#include "identity/accounts/account_query.h"
#include "identity/tokens/token.h"

namespace fanlight::identity {

// Whether only the database can say that the principal is still good.
[[nodiscard]] bool needs_recheck(const Principal& principal, const config::AuthConfig& config);

// Asks the database what has become of principals' API keys and accounts, on one connection. Whatever is
// asked while a round runs shares the next one, so an answer is never older than its question.
class CredentialRechecker : Pinned {
 public:
  CredentialRechecker(net::Loop& loop, const config::Config& config);

  // Answers with a verdict for each principal, in order. A principal that is unchanged comes back as the same
  // pointer.
  void recheck_credentials(std::vector<PrincipalPtr> principals, Callback<std::vector<Verdict>> done);

 private:
  struct Job {
    std::vector<PrincipalPtr> principals;
    Callback<std::vector<Verdict>> done;
  };

  struct Round {
    std::vector<Job> jobs;
    Result<absl::flat_hash_map<std::string, PrincipalPtr>, TokenError> keys;  // by hash
    absl::flat_hash_map<AccountQuestion, Account> accounts;
    std::vector<AccountQuestion> questions;
    std::vector<std::span<const AccountQuestion>> unasked;
    size_t splits = 0;
  };

  void begin_round();
  void take_keys(const postgres::BatchResult& result);
  void gather_questions();
  void ask_next();
  void take_accounts(std::span<const AccountQuestion> asked, const postgres::Rows& accounts,
                     const postgres::Rows& audit);
  void fail_accounts(std::span<const AccountQuestion> asked, const postgres::DatabaseError& error);
  void end_round();

  [[nodiscard]] Verdict with_key(const PrincipalPtr& principal) const;
  [[nodiscard]] Verdict with_account(const PrincipalPtr& principal) const;
  [[nodiscard]] Verdict judge(const PrincipalPtr& principal) const;

  net::Loop& loop_;
  const config::Config& config_;
  postgres::DatabaseSession session_;
  std::vector<Job> waiting_;
  Round round_;
};

}  // namespace fanlight::identity
