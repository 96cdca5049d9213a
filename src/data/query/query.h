#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "data/query/model.h"
#include "data/query/request.h"
#include "data/schema/schema.h"

// The query model. Every name in a Query was found in its schema, and every value reaches SQL as a parameter.
namespace fanlight::data {

struct Query {
  enum class Kind : char { list, one, count };

  SchemaPtr schema;
  Kind kind = Kind::list;
  const Collection* collection = nullptr;  // whose rows it yields
  // Each source that it reads besides the collection's own rows, once: through includes, filters on
  // relations, junctions and the path. That may be the collection's own source again.
  std::vector<const Source*> other_sources;
  bool filters_on_relations = false;
  size_t limit = 50;
  size_t offset = 0;
  bool wants_rows = true;   // not for a count, nor with countOnly
  bool wants_total = true;  // not for one row, nor with count=none
  // A first page that is shorter than its limit tells the total: there is no search, distinct or cursor.
  bool short_page_is_total = true;

  // Its filter has the path's conditions and the search too. One row is read whole whatever its `fields`
  // are, for the sake of its ETag.
  RowSelection selection;
  std::optional<Filter> after;  // the rows beyond a cursor; the total disregards it
  size_t asked_sort_keys = 0;   // those of the order that the client named
  bool is_distinct = false;
  bool issues_cursors = false;

  // No total can tell whether more rows follow, so one row more than the limit is read.
  [[nodiscard]] bool looks_ahead() const { return kind == Kind::list && (after || !wants_total); }
};

using QueryPtr = std::shared_ptr<const Query>;

// Fails for a closed collection too, with 503 and COLLECTION_UNAVAILABLE.
[[nodiscard]] Result<QueryPtr, DataError> parse_query(const SchemaPtr& schema, const QueryRequest& request);

// For a statement that failed with a SQLSTATE of class 22, 42883 or 42804: names the field whose value,
// operator or order PostgreSQL refused. If the query has none such, a policy or a view failed: status 500.
[[nodiscard]] DataError describe_bad_value(const Query& query, const postgres::DatabaseError& error);

}  // namespace fanlight::data
