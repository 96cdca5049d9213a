#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "base/json/json.h"
#include "data/query/request.h"
#include "data/schema/schema.h"

// The body of `POST _batch`. Like the other parsers, these throw a Refusal.
namespace fanlight::data::parsing {

// What `{"$ref": "NAME.FIELD"}` names.
struct Reference {
  size_t operation = 0;
  std::string field;
};

// It points into the request's text.
struct BatchOperation {
  WriteRequest::Kind kind = WriteRequest::Kind::create;
  bool upserts = false;
  const Collection* collection = nullptr;
  Json id, values, on_conflict;
  std::vector<Reference> references;  // in the order in which they stand, the id's first
  bool is_referred_to = false;
};

// Checks the shapes, the collections and the references, and the field names beside references.
[[nodiscard]] std::vector<BatchOperation> parse_batch(const Collections& collections, Json body);

// The operation as a write of one row. `value_of` gives the JSON for each reference.
[[nodiscard]] WriteRequest resolve_operation(const BatchOperation& operation,
                                             absl::FunctionRef<std::string_view(const Reference&)> value_of);

}  // namespace fanlight::data::parsing
