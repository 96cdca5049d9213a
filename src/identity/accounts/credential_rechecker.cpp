#include "identity/accounts/credential_rechecker.h"

#include "base/monitoring/log.h"
#include "base/monitoring/metrics.h"
#include "drivers/postgres/errors.h"
#include "identity/access/impersonation.h"
#include "identity/accounts/api_keys.h"
#include "identity/own_statements.h"

namespace fanlight::identity {
namespace {

constexpr size_t max_waiting_rechecks = 100'000;
constexpr size_t accounts_per_statement = 5000;
constexpr size_t max_splits_per_round = 100;

constexpr TokenError keys_unavailable{TokenError::Kind::unavailable, "the API keys cannot be read"};
constexpr TokenError rechecks_backed_up{TokenError::Kind::unavailable,
                                        "too many checks wait for the database"};

const Counter identity_statements_total{"fanlight_identity_statements_total",
                                        "Statements that looked up API keys or accounts."};

bool has_same_rights(const Principal& left, const Principal& right) {
  return left.uid == right.uid && left.roles == right.roles &&
         left.has_account_roles == right.has_account_roles && left.expires == right.expires &&
         (left.kind != Principal::Kind::api_key || (left.details->scopes == right.details->scopes &&
                                                    left.details->rate_limit == right.details->rate_limit));
}

// A bad value, too many rows or a raised exception.
bool may_be_one_accounts_fault(std::string_view sqlstate) {
  return sqlstate.starts_with("22") || sqlstate.starts_with("21") || sqlstate.starts_with("P0");
}

}  // namespace

bool needs_recheck(const Principal& principal, const config::AuthConfig& config) {
  return principal.kind == Principal::Kind::api_key ||
         (!config.account_query.empty() && has_account(principal));
}

CredentialRechecker::CredentialRechecker(net::Loop& loop, const config::Config& config,
                                         RevocationKeeper* keeper)
    : loop_{loop},
      config_{config},
      keeper_{keeper},
      session_{loop, identity_session_options(config.database)} {}

void CredentialRechecker::recheck_credentials(std::vector<PrincipalPtr> principals,
                                              Callback<std::vector<Verdict>> done) {
  if (waiting_.size() >= max_waiting_rechecks)
    return loop_.answer(std::move(done),
                        std::vector<Verdict>(principals.size(), fail_with(rechecks_backed_up)));
  waiting_.push_back({std::move(principals), std::move(done)});
  if (waiting_.size() == 1 && rounds_.is_idle()) loop_.post([this] { rounds_.spawn(run_rounds()); });
}

Async<> CredentialRechecker::run_rounds() {
  while (!waiting_.empty()) {
    std::vector<Job> jobs = std::exchange(waiting_, {});
    co_await read_keys(jobs);
    const std::vector<AccountQuestion> questions = gather_questions(jobs);
    co_await read_accounts(questions);
    for (Job& job : jobs) {
      std::vector<Verdict> verdicts;
      verdicts.reserve(job.principals.size());
      for (const PrincipalPtr& principal : job.principals) {
        const Verdict verdict = judge(principal);
        if (keeper_ != nullptr) keeper_->keep_sign_out(*principal, verdict);
        verdicts.push_back(verdict && has_same_rights(**verdict, *principal) ? principal : verdict);
      }
      loop_.answer(std::move(job.done), std::move(verdicts));
    }
    round_ = {};
  }
}

Async<> CredentialRechecker::read_keys(const std::vector<Job>& jobs) {
  std::vector<postgres::Parameter> hashes;
  for (const Job& job : jobs) {
    for (const PrincipalPtr& principal : job.principals) {
      if (principal->kind == Principal::Kind::api_key) hashes.emplace_back(principal->details->key_hash);
    }
  }
  if (hashes.empty()) co_return;
  identity_statements_total.add();
  const postgres::Batch batch{identity_settings(config_.database), find_keys_statement(hashes)};
  const postgres::BatchResult result = co_await run_batch(session_, batch);
  if (!result.error) {
    for (int row = 0; row < result.rows.back().size(); ++row) {
      const PrincipalPtr key = principal_of_key(result.rows.back(), row);
      round_.keys->try_emplace(key->details->key_hash, key);
    }
  } else if (!is_missing_table(*result.error)) {
    log::error("reading the API keys failed: {}", explain_own_table_error(*result.error));
    round_.keys = fail_with(keys_unavailable);
  }
}

// Gives each question once, and enters its account as unknown.
std::vector<AccountQuestion> CredentialRechecker::gather_questions(const std::vector<Job>& jobs) {
  std::vector<AccountQuestion> questions;
  const auto ask_about = [&](const Principal& principal) {
    if (config_.auth.account_query.empty() || !has_account(principal)) return;
    const auto [entry, is_new] = round_.accounts.try_emplace(account_question(principal));
    if (is_new) questions.push_back(entry->first);
  };
  for (const Job& job : jobs) {
    for (const PrincipalPtr& principal : job.principals) {
      if (const Verdict current = with_key(principal)) ask_about(**current);
      if (principal->kind == Principal::Kind::impersonation) ask_about(principal->bearer());
    }
  }
  return questions;
}

// One account's fault must not fail the others, so a statement that meets one is run again in two halves.
Async<> CredentialRechecker::read_accounts(std::span<const AccountQuestion> questions) {
  std::vector<std::span<const AccountQuestion>> unasked;
  for (; !questions.empty(); questions = questions.subspan(unasked.back().size()))
    unasked.push_back(questions.first(std::min(questions.size(), accounts_per_statement)));
  for (size_t splits = 0; !unasked.empty();) {
    const std::span<const AccountQuestion> asked = unasked.back();
    unasked.pop_back();
    identity_statements_total.add();
    postgres::Batch batch{identity_settings(config_.database), refuse_hidden_rows()};
    const postgres::StatementHandle accounts =
        batch.add(accounts_statement(config_.auth.account_query, asked));
    const postgres::StatementHandle audit = batch.add(audit_account_query(config_.database.time_zone));
    // The connection is shared, and the query may have changed a setting for good.
    batch.add({"reset all", {}, true});
    const postgres::BatchResult result = co_await run_batch(session_, batch);
    if (!result.error) {
      if (const auto fault = account_query_fault(result[audit]))
        co_return log::error("auth.account_query lets nobody in: {}", *fault);
      take_accounts(asked, result[accounts]);
    } else if (!may_be_one_accounts_fault(result.error->sqlstate)) {
      co_return log::error("auth.account_query failed: {}", postgres::loggable(*result.error));
    } else if (asked.size() > 1 && ++splits <= max_splits_per_round) {
      unasked.push_back(asked.first(asked.size() / 2));
      unasked.push_back(asked.subspan(asked.size() / 2));
    } else {
      log::error("auth.account_query failed for the user {}: {}", std::get<0>(asked.front()),
                 postgres::loggable(*result.error));
    }
  }
}

void CredentialRechecker::take_accounts(std::span<const AccountQuestion> asked,
                                        const postgres::Rows& accounts) {
  for (size_t index = 0; index < asked.size(); ++index) {
    auto account = read_account(accounts.text(static_cast<int>(index), 0));
    if (!account) log::error("auth.account_query failed: {}", account.error());
    round_.accounts[asked[index]] = std::move(account).value_or(Account{});
  }
}

Verdict CredentialRechecker::with_key(const PrincipalPtr& principal) const {
  if (principal->kind != Principal::Kind::api_key) return principal;
  if (!round_.keys) return fail_with(round_.keys.error());
  const auto found = round_.keys->find(principal->details->key_hash);
  if (found == round_.keys->end())
    return fail_with(TokenError{TokenError::Kind::invalid, "the API key is unknown or was revoked"});
  if (found->second->time_left() <= 0ms)
    return fail_with(TokenError{TokenError::Kind::expired, "the API key has run out"});
  if (found->second->details->has_owner && is_reserved_uid(found->second->uid))
    return fail_with(TokenError{TokenError::Kind::invalid, reserved_uid_cause});
  return found->second;
}

Verdict CredentialRechecker::with_account(const PrincipalPtr& principal) const {
  if (config_.auth.account_query.empty() || !has_account(*principal)) return principal;
  const Account& account = round_.accounts.at(account_question(*principal));
  switch (account.standing) {
    case Account::Standing::unknown:
      return fail_with(TokenError{TokenError::Kind::lookup_failed, "the account could not be looked up"});
    case Account::Standing::gone:
      return fail_with(TokenError{TokenError::Kind::revoked, "the account does not exist"});
    case Account::Standing::signed_out:
      return fail_with(session_signed_out);
    case Account::Standing::disabled:
      return fail_with(TokenError{TokenError::Kind::disabled, "the account is disabled"});
    case Account::Standing::active:
      break;
  }
  if (!account.roles || !principal->reaches_tables) return principal;
  // Even a token whose roles were read as the account's may hold other ones, in another shape or place.
  if (principal->has_account_roles && *account.roles == principal->roles) return principal;
  Principal current = *principal;
  current.roles = *account.roles;
  current.has_account_roles = true;
  return std::make_shared<const Principal>(std::move(current));
}

Verdict CredentialRechecker::judge(const PrincipalPtr& principal) const {
  if (principal->kind != Principal::Kind::impersonation)
    return with_key(principal).and_then(
        [this](const PrincipalPtr& current) { return with_account(current); });
  return with_account(principal->details->administrator)
      .and_then([this](const PrincipalPtr& current) { return check_impersonator(*current, config_.auth); })
      .and_then([&] {
        // The administrator's own credential is still good, and its client must not throw it away.
        return with_account(principal).map_error([](TokenError error) {
          return error.is_passing() ? error
                                    : TokenError{TokenError::Kind::forbidden,
                                                 "the user to impersonate has no active account"};
        });
      });
}

}  // namespace fanlight::identity
