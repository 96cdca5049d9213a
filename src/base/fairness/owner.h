#pragma once

#include <absl/hash/hash.h>

#include <cstdint>
#include <string_view>

#include "base/ip_address.h"
#include "base/realm.h"

namespace fanlight {

// Whose use of a shared budget something is: a user's, an API key's, that of the visitors at one address, or
// the backend's. The server's own work counts as the backend's. The value means nothing to another process.
enum class Owner : std::uint64_t { backend = 0 };

// `kind` keeps equal names of different kinds apart.
template <class... Name>
[[nodiscard]] Owner owner_named(std::string_view kind, const Name&... name) {
  return Owner{absl::HashOf(kind, name...)};
}

[[nodiscard]] inline Owner user_owner(std::string_view uid, Realm realm = {}) {
  return owner_named("user", uid, realm);
}

[[nodiscard]] inline Owner visitor_owner(const IpAddress& address) {
  return owner_named("site", address.site().bytes);
}

}  // namespace fanlight
