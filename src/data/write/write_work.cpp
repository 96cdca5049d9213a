#include "data/write/write_work.h"

#include "data/write/function_call.h"
#include "data/write/rows/row_work.h"

namespace fanlight::data {

Result<WriteWorkPtr, DataError> parse_work(const SchemaPtr& schema, const WriteRequest& request,
                                           const identity::SqlIdentity& identity) {
  try {
    if (request.kind == WriteRequest::Kind::call) return parsing::parse_call(schema, request, identity);
    return parsing::parse_row_work(schema, request, identity);
  } catch (parsing::Refusal& refusal) {
    return fail_with(std::move(refusal.error));
  }
}

}  // namespace fanlight::data
