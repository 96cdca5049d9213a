#pragma once

#include <variant>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "base/fairness/owner_memo.h"
#include "config/config.h"
#include "data/read/reader.h"
#include "data/schema/watch.h"
#include "drivers/postgres/pool.h"

namespace fanlight::data {

// Lets one-off reads that wait for a session share one transaction, each as its own identity. They then pay
// once for the round trip and the security checks, which cost more than a simple read does.
//
// Nothing waits for company: a group consists of whoever came while its first member waited in the pool. The
// snapshot is taken after all of them have asked. If anything fails or is slow, each member reads alone, so
// no caller gets another's error.
class SharedReads : Pinned {
 public:
  // The read's result, or else what the pool gave for making the read alone.
  using Turn = std::variant<Reading, postgres::Pool::Loan>;

  SharedReads(net::Loop& loop, const config::DatabaseConfig& config, const SchemaWatch& schemas,
              postgres::Pool& pool)
      : loop_{loop}, config_{config}, schemas_{schemas}, pool_{pool} {}

  // The read must last until this returns, or until the loop has stopped.
  Async<Turn> take_turn(QueryRead& read);

 private:
  struct Member {
    QueryRead* read;
    Callback<std::optional<Turn>> resume;  // with nothing, it must ask the pool itself
  };
  using Group = std::vector<Member>;
  // A role and a list of sources. The security checks are a prepared statement for each such list, so a group
  // has only one.
  using Key = std::pair<std::string_view, std::vector<const Source*>>;

  [[nodiscard]] bool may_share(const QueryRead& read) const;
  Async<> lead(Key key, Member first);
  Async<> read_together(Group group, postgres::Pool::Lease lease);
  void note_spoilers(const Group& group, const postgres::BatchResult& result);

  net::Loop& loop_;
  const config::DatabaseConfig& config_;
  const SchemaWatch& schemas_;
  postgres::Pool& pool_;
  absl::flat_hash_map<Key, Group*> open_groups_;
  // Who and what has lately spoilt a shared transaction. A statement is known by its hash.
  OwnerMemo<bool> spoiling_owners_;
  Memo<size_t, bool> spoiling_statements_;
  Scope groups_;
};

}  // namespace fanlight::data
