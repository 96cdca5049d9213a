#pragma once

#include <memory>
#include <string>

#include "data/query/page.h"
#include "identity/access/sql_identity.h"
#include "net/loop.h"

namespace fanlight::data {

class DataService;

using PageResult = Result<PagePtr, DataError>;
using WriteResult = Result<WriteAnswer, DataError>;

// 401 UNAUTHORIZED or 403 FORBIDDEN for a principal that may reach no table.
[[nodiscard]] Result<identity::IdentityPtr, DataError> data_identity(const identity::Principal& principal,
                                                                     const config::Config& config);

// One worker's way to the database, which has a thread of its own. Answers come later, on the worker.
class DataClient : Pinned {
 public:
  // A live query. Nothing is reported after it is destroyed.
  class Subscription : Pinned {
   public:
    virtual ~Subscription() = default;

    // Goes on as another principal. No result that was read as the old one is reported after this call.
    virtual void become(identity::IdentityPtr identity) = 0;
  };

  DataClient(net::Loop& loop, DataService& database) : loop_{loop}, database_{database} {}

  // A page with no row is the answer for one row that is missing or hidden.
  void read(identity::IdentityPtr identity, QueryRequest request, Callback<PageResult> done);

  // After a failure nothing has been written, unless its code is WRITE_OUTCOME_UNKNOWN.
  void write(identity::IdentityPtr identity, WriteRequest request, Callback<WriteResult> done);

  // Reports the first result, and each later one that differs from the last report, never an older after a
  // newer. A failure is reported once and the subscription lives on, since a migration or the database's
  // return may mend it. `report` may destroy the subscription.
  [[nodiscard]] std::unique_ptr<Subscription> subscribe(identity::IdentityPtr identity, QueryRequest request,
                                                        Callback<const PageResult&> report);

 private:
  net::Loop& loop_;
  DataService& database_;
};

}  // namespace fanlight::data
