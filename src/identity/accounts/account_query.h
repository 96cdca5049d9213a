#pragma once

#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/result.h"
#include "drivers/postgres/statement.h"
#include "identity/principal.h"

// The application's auth.account_query, asked about many accounts in one statement.
namespace fanlight::identity {

struct Account {
  enum class Standing : char { unknown, active, gone, signed_out, disabled };

  Standing standing = Standing::unknown;
  std::optional<std::vector<std::string>> roles;  // if the query has that column
};

// The uid, the sid and the issue time.
using AccountQuestion = std::tuple<std::string, std::string, std::string>;

[[nodiscard]] bool has_account(const Principal& principal);
[[nodiscard]] AccountQuestion account_question(const Principal& principal);

// Gives one row for each question, in order, whose value read_account() takes.
[[nodiscard]] postgres::Statement accounts_statement(std::string_view query,
                                                     std::span<const AccountQuestion> questions);

// Fails for an answer of the wrong shape. The failure quotes none of its values.
[[nodiscard]] Result<Account> read_account(std::string_view answer);

// Run this before accounts_statement(). That statement then fails if row-level security would filter its
// rows, instead of overlooking a ban or a sign-out.
[[nodiscard]] inline postgres::Statement refuse_hidden_rows() {
  return {"select pg_catalog.set_config('row_security', 'off', true)", {}, true};
}

// Goes after accounts_statement(), in its transaction, and looks at the tables that the query has read. None
// may be one of ours, or have a `timestamp` column whose zone is unknown.
[[nodiscard]] postgres::Statement audit_account_query(std::string_view time_zone);

// Reads the rows of audit_account_query(), and returns why the account query's answers cannot be used, or
// nothing if they can.
[[nodiscard]] std::optional<std::string> account_query_fault(const postgres::Rows& audit);

}  // namespace fanlight::identity
