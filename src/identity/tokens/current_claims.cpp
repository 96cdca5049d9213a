#include "identity/tokens/current_claims.h"

#include <vector>

#include "base/json/json_writer.h"

namespace fanlight::identity {
namespace {

// Finds, in the order of the text, all that any reader could take the path to mean. A name may be repeated or
// hold dots, and PostgreSQL's JSON paths look through arrays.
void find_claim_copies(Json parent, std::string_view path, std::vector<Json>& copies) {
  for (const auto& [key, value] : parent.children()) {
    const auto name = key.as_string();
    if (!name) {
      find_claim_copies(value, path, copies);
    } else if (*name == path) {
      copies.push_back(value);
    } else if (path.starts_with(*name + '.')) {
      find_claim_copies(value, path.substr(name->size() + 1), copies);
    }
  }
}

std::string with_roles_at(std::string_view claims, std::string_view path,
                          const std::vector<std::string>& roles) {
  std::vector<Json> copies;
  find_claim_copies(Json::trusted(claims), path, copies);
  std::string replaced;
  size_t taken = 0;
  for (const Json copy : copies) {
    const auto place = static_cast<size_t>(copy.raw().data() - claims.data());
    replaced += claims.substr(taken, place - taken);
    replaced +=
        copy.is(Json::Type::string) && roles.size() == 1 ? json_string(roles.front()) : json_array_of(roles);
    taken = place + copy.raw().size();
  }
  return replaced += claims.substr(taken);
}

}  // namespace

std::string current_claims(const Principal& principal, const config::AuthConfig& config) {
  if (!principal.has_account_roles) return principal.claims;
  return with_roles_at(with_roles_at(principal.claims, config.roles_claim, principal.roles), "roles",
                       principal.roles);
}

}  // namespace fanlight::identity
