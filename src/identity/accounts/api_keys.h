#pragma once

#include <optional>
#include <string>
#include <vector>

#include "drivers/postgres/statement.h"
#include "identity/principal.h"

// API keys. Only their SHA-256 is kept, in fanlight.api_keys.
namespace fanlight::identity {

inline constexpr std::string_view api_key_prefix = "rk_";

// Stands for the key until it is looked up. It has no user and no scope.
[[nodiscard]] PrincipalPtr unchecked_key(std::string_view key);

// Gives a row for each of the keys that is in force, which principal_of_key() reads.
[[nodiscard]] postgres::Statement find_keys_statement(const std::vector<postgres::Parameter>& hashes);
[[nodiscard]] PrincipalPtr principal_of_key(const postgres::Rows& rows, int row);

struct KeyTerms {
  std::string name;
  std::string owner;  // the user that it acts as; empty for a service's key
  std::vector<std::string> scopes;
  std::vector<std::string> roles;
  std::optional<size_t> rate_limit;
  std::optional<Duration> lifetime;
};

[[nodiscard]] std::string make_api_key();

// Each of these statements yields one JSON object for each key concerned. The object omits the key's hash.
[[nodiscard]] postgres::Statement create_key_statement(std::string_view key, const KeyTerms& terms);
[[nodiscard]] postgres::Statement list_keys_statement();
[[nodiscard]] postgres::Statement revoke_key_statement(const std::string& id);

}  // namespace fanlight::identity
