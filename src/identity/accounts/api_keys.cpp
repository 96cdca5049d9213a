#include "identity/accounts/api_keys.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "base/text.h"
#include "identity/tokens/user_id.h"

namespace fanlight::identity {
namespace {

constexpr std::string_view key_description_sql =
    "(select pg_catalog.to_json(shown) from (select id, name, owner_uid as \"user\", scopes, roles,"
    " rate_limit as \"rateLimit\", created_at as \"createdAt\", expires_at as \"expiresAt\","
    " revoked_at as \"revokedAt\") as shown)";

std::string hash_of_key(std::string_view key) { return to_hex(sha256(key)); }

std::vector<std::string> strings_in(std::string_view json_array) {
  std::vector<std::string> strings;
  for (const Json::Member& item : Json::trusted(json_array).children()) {
    if (auto text = item.value.as_string()) strings.push_back(std::move(*text));
  }
  return strings;
}

// An API key's principal has empty channel lists, which keep the channel rules from applying.
Principal key_principal(const boost::intrusive_ptr<CredentialDetails>& details) {
  return {.grants = Principal::Grants{}, .details = details, .kind = Principal::Kind::api_key};
}

}  // namespace

PrincipalPtr unchecked_key(std::string_view key) {
  const boost::intrusive_ptr details{new CredentialDetails};
  details->key_hash = hash_of_key(key);
  return std::make_shared<const Principal>(key_principal(details));
}

postgres::Statement find_keys_statement(const std::vector<postgres::Parameter>& hashes) {
  return {
      "select key_hash, id, owner_uid, scopes, roles, rate_limit, ceil(extract(epoch from expires_at))"
      " from fanlight.api_keys where key_hash = any ($1) and revoked_at is null",
      {postgres::array_parameter(hashes)},
      true};
}

PrincipalPtr principal_of_key(const postgres::Rows& rows, int row) {
  const auto owner = rows.value(row, 2);
  const boost::intrusive_ptr details{new CredentialDetails};
  details->key_hash = rows.text(row, 0);
  details->scopes = strings_in(rows.text(row, 3));
  details->rate_limit = parse_number<size_t>(rows.text(row, 5));
  details->has_owner = owner.has_value();
  Principal principal = key_principal(details);
  principal.uid = owner ? std::string{*owner} : fmt::format("{}{}", api_key_uid_prefix, rows.text(row, 1));
  principal.roles = strings_in(rows.text(row, 4));
  if (!owner) principal.roles.insert(principal.roles.begin(), "service");
  if (const auto expires = parse_number<std::int64_t>(rows.text(row, 6)))
    principal.expires = std::chrono::sys_seconds{std::chrono::seconds{*expires}};
  return std::make_shared<const Principal>(std::move(principal));
}

std::string make_api_key() { return std::string{api_key_prefix} + to_hex(random_bytes(32)); }

postgres::Statement create_key_statement(std::string_view key, const KeyTerms& terms) {
  return {
      fmt::format("insert into fanlight.api_keys (id, name, key_hash, scopes, roles, owner_uid, rate_limit,"
                  " expires_at) values ($1, $2, $3, $4, $5, nullif($6, ''), $7,"
                  " pg_catalog.now() + $8::float8 * interval '1 millisecond') returning {}",
                  key_description_sql),
      {to_hex(random_bytes(8)), terms.name, hash_of_key(key), json_array_of(terms.scopes),
       json_array_of(terms.roles), terms.owner,
       terms.rate_limit ? postgres::Parameter{std::to_string(*terms.rate_limit)} : std::nullopt,
       terms.lifetime ? postgres::Parameter{std::to_string(terms.lifetime->count())} : std::nullopt}};
}

postgres::Statement list_keys_statement() {
  return {fmt::format("select {} from fanlight.api_keys order by created_at, id", key_description_sql)};
}

postgres::Statement revoke_key_statement(const std::string& id) {
  return {fmt::format("update fanlight.api_keys set revoked_at = coalesce(revoked_at, pg_catalog.now())"
                      " where id = $1 returning {}",
                      key_description_sql),
          {id}};
}

}  // namespace fanlight::identity
