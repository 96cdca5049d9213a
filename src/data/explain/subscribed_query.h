#pragma once

#include <string>

#include "base/json/json_writer.h"
#include "data/query/request.h"
#include "identity/access/sql_identity.h"

namespace fanlight::data {

// What one subscriber of a live query asked for, and whom PostgreSQL takes them for. It travels as JSON,
// since the subscriber may be on another node than the console that explains it.
struct SubscribedQuery {
  QueryRequest request;
  identity::SqlIdentity identity;

  [[nodiscard]] JsonText json() const;
  [[nodiscard]] static SubscribedQuery from_json(Json json);
};

// The query as its client wrote it: JSON, or a URL's parameters without their escapes.
[[nodiscard]] std::string query_text(const QueryRequest& request);

}  // namespace fanlight::data
