#pragma once

#include <string>

#include "drivers/postgres/statement.h"

namespace fanlight::postgres {

// A node needs this many connections for all that it does, and takes them if it can get them.
inline constexpr size_t needed_connections = 8;

// How many more connections the database would give our login, by the tightest of its limits.
struct Census {
  [[nodiscard]] static Statement statement();
  [[nodiscard]] static Census read(const Rows& rows);

  // How many are left free for the application.
  [[nodiscard]] size_t spare() const;

  // The most that a node may hold, if it held `ours` when they were counted.
  [[nodiscard]] size_t share(size_t ours) const;

  std::string limit_name;
  size_t limit = 0;
  size_t free = 0;
};

}  // namespace fanlight::postgres
