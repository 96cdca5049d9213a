#pragma once

#include <string>
#include <vector>

#include "data/query/query.h"

// The model of a write. As in a Query, every name was found in the schema and every value is a parameter.
namespace fanlight::data {

struct Assignment {
  enum class Op : char { set, increment, push, pull, merge };

  const Field* field = nullptr;
  Op op = Op::set;
  postgres::Parameter value;  // of the column's type; for push and pull, an array of the items
};

struct RowWrite {
  std::vector<Assignment> assignments;  // in the table's order
  // Of a row that exists.
  std::string id;
  QueryPtr row;
};

struct Write {
  WriteRequest::Kind kind = WriteRequest::Kind::create;
  QueryPtr target;  // of one whole row: it has the collection and the sources, and decodes what is written
  std::vector<RowWrite> rows;
  std::vector<const Field*> conflict_fields;  // not empty for an upsert

  // For new rows under a nested path: the row that it leads from, and its columns paired with theirs.
  QueryPtr parent;
  Relation::Join link;

  [[nodiscard]] const Collection& collection() const { return *target->collection; }

  // Whether no id can name two rows.
  [[nodiscard]] bool has_unique_key() const;
};

[[nodiscard]] Result<Write, DataError> parse_write(const SchemaPtr& schema, const WriteRequest& request);

// A read of one row of an update or a delete.
[[nodiscard]] QueryRequest row_request(const WriteRequest& request, const std::string& id);

// Makes an error say which item of a bulk write it is about.
[[nodiscard]] DataError about_item(const WriteRequest& request, size_t index, DataError error);

}  // namespace fanlight::data
