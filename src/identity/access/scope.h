#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "identity/principal.h"

namespace fanlight::identity {

// What a request does to a collection, as an API key's scopes see it.
struct DataUse {
  enum class Kind : char { read, write, remove };

  Kind kind;
  std::vector<std::string> path;  // decoded: a collection, perhaps an id, and perhaps a relation of that row
  bool includes_relations = false;
};

inline constexpr std::string_view scope_rule =
    "data:read, data:write or data:delete, with or without :COLLECTION after it";

[[nodiscard]] bool is_scope(std::string_view text);

// The narrowest scope that the principal would need, and lacks. Only API keys need any.
[[nodiscard]] std::optional<std::string> missing_scope(const Principal& principal, const DataUse& use);

}  // namespace fanlight::identity
