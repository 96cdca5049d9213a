#include "cli/tools/keys.h"

#include <algorithm>
#include <iostream>

#include "base/json/json_writer.h"
#include "base/text.h"
#include "cli/catalog_reading.h"
#include "cli/output.h"
#include "identity/own_statements.h"
#include "identity/tokens/user_id.h"

namespace fanlight::cli {
namespace {

using KeyDescriptions = std::vector<std::string>;

// Before the schema is installed there are no keys.
Result<KeyDescriptions> run_on_keys(const config::DatabaseConfig& config, postgres::Batch batch) {
  if (config.url.empty())
    return fail("database.url is not set; API keys are kept there, and open only collections");
  const postgres::BatchResult result = postgres::run_and_wait(config.url, std::move(batch));
  KeyDescriptions keys;
  if (result.error) {
    if (identity::is_missing_table(*result.error) && result.rows.empty()) return keys;
    return database_failure(identity::explain_own_table_error(*result.error));
  }
  for (int row = 0; row < result.rows.back().size(); ++row)
    keys.emplace_back(result.rows.back().text(row, 0));
  return keys;
}

Result<void> check_scoped_collections(const config::Config& config, const std::vector<std::string>& scopes) {
  for (const std::string& scope : scopes) {
    const size_t colon = scope.find(':', scope.find(':') + 1);
    if (colon == std::string::npos) continue;
    if (std::ranges::count(config.collections, scope.substr(colon + 1), &config::CollectionConfig::name) == 0)
      return fail(
          fmt::format("the scope {} names no collection of this configuration", escape_controls(scope)));
  }
  return {};
}

JsonText with_key_first(std::string_view key, Json description) {
  JsonText object = json_object("key", key);
  for (const auto& [name, value] : description.children()) object.add(name.as_string().value_or(""), value);
  return object;
}

}  // namespace

Result<void> run_key_create(const config::Config& config, const identity::KeyTerms& terms, bool wants_json) {
  if (identity::is_reserved_uid(terms.owner)) return fail(identity::reserved_uid_cause);
  const std::string key = identity::make_api_key();
  return check_scoped_collections(config, terms.scopes)
      .and_then([&] {
        return run_on_keys(config.database,
                           identity::after_migration({identity::create_key_statement(key, terms)}));
      })
      .and_then([&](const KeyDescriptions& created) {
        if (wants_json) return print_line(with_key_first(key, Json::trusted(created.at(0))));
        std::cerr << "created the key with the id "
                  << Json::trusted(created.at(0))["id"].as_string().value_or("")
                  << "; it cannot be shown again\n";
        return print_line(key);
      });
}

Result<void> run_key_list(const config::Config& config) {
  const auto keys = run_on_keys(config.database, {identity::list_keys_statement()});
  if (!keys) return fail(keys.error());
  for (const std::string& key : *keys) {
    if (auto printed = print_line(key); !printed) return printed;
  }
  return {};
}

Result<void> run_key_revoke(const config::Config& config, const std::string& id) {
  return run_on_keys(config.database, {identity::revoke_key_statement(id)})
      .and_then([](const KeyDescriptions& revoked) {
        return revoked.empty()
                   ? Result<void>{fail("there is no key with that id; `fanlight key list` shows them")}
                   : print_line(revoked.front());
      });
}

}  // namespace fanlight::cli
