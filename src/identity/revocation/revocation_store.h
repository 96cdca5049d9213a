#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/result.h"
#include "config/config.h"
#include "identity/revocation/revocation.h"
#include "net/loop.h"

namespace fanlight::identity {

// Keeps revocations across restarts. It belongs to the loop that it was made on, and may block it.
class RevocationStore : Pinned {
 public:
  struct Reading {
    std::vector<Revocation> revocations;
    bool starts_over = false;  // the store may have lost some, and gives all that it has again
  };
  using Page = Result<Reading>;

  virtual ~RevocationStore() = default;

  // Answers with the next page of revocations that no earlier call gave, including other nodes'. The page is
  // empty once all have been given. Only one call may run at a time.
  virtual Async<Page> read_more() = 0;

  // Succeeds once the revocations are committed. It also deletes stored ones that have lapsed.
  virtual Async<Result<void>> add(std::span<const Revocation> revocations) = 0;
};

// A store in the table fanlight.revocations, whose format has the version of the schema.
[[nodiscard]] std::unique_ptr<RevocationStore> open_postgres_revocations(
    net::Loop& loop, const config::DatabaseConfig& config);

// A store in one key of the cluster's Redis.
[[nodiscard]] Result<std::unique_ptr<RevocationStore>> open_redis_revocations(
    net::Loop& loop, const config::ClusterConfig& config);

inline constexpr std::string_view revocations_file = "revocations.sqlite";

// A store in a file that the first revocation creates. Opening fails if the file has a newer format, or is in
// use.
[[nodiscard]] Result<std::unique_ptr<RevocationStore>> open_sqlite_revocations(
    const std::filesystem::path& data_dir);

}  // namespace fanlight::identity
