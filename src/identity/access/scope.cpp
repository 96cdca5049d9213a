#include "identity/access/scope.h"

#include <algorithm>
#include <array>

namespace fanlight::identity {
namespace {

// In the order of DataUse::Kind.
constexpr std::array<std::string_view, 3> plain_scopes{"data:read", "data:write", "data:delete"};

}  // namespace

bool is_scope(std::string_view text) {
  return std::ranges::any_of(plain_scopes, [text](std::string_view plain) {
    return text == plain ||
           (text.starts_with(plain) && text.size() > plain.size() + 1 && text[plain.size()] == ':');
  });
}

std::optional<std::string> missing_scope(const Principal& principal, const DataUse& use) {
  if (principal.kind != Principal::Kind::api_key) return std::nullopt;
  const auto is_held = [&](const std::string& scope) {
    return std::ranges::count(principal.details->scopes, scope) > 0;
  };
  // Included rows are read from other collections, whatever is done to this one.
  if (std::string read_all{plain_scopes[0]}; use.includes_relations && !is_held(read_all)) return read_all;
  std::string scope{plain_scopes.at(static_cast<size_t>(use.kind))};
  if (is_held(scope)) return std::nullopt;
  if (use.path.empty() || use.path.size() > 2) return scope;
  scope.append(":").append(use.path.front());
  return is_held(scope) ? std::nullopt : std::optional{scope};
}

}  // namespace fanlight::identity
