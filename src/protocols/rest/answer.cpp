#include "protocols/rest/answer.h"

#include "base/json/json_writer.h"
#include "protocols/sse/wire.h"

namespace fanlight::protocols::rest {

data::PageResult require_count(data::PageResult result) {
  if (!result || (*result)->query->kind != data::Query::Kind::count || (*result)->total) return result;
  return fail_with(data::DataError{data::Fault::internal, "INTERNAL_ERROR", "the count failed"});
}

void append_answer(std::string& out, const data::Page& page) {
  if (page.query->kind == data::Query::Kind::list) {
    data::append_rows(out += R"({"data":)", page);
    data::append_meta(out += R"(,"meta":)", page);
    out += '}';
  } else if (page.query->kind == data::Query::Kind::count) {
    append_json_object(out, "count", page.total);
  } else {
    out += page.rows.empty() ? "null" : std::string_view{page.rows.front()->json};
  }
}

net::ChunkRef ResultEvents::tail_of(const data::PagePtr& page, net::Loop& loop) {
  if (tails_.empty()) loop.at_turn_end([this] { tails_.clear(); });
  net::ChunkRef& tail = tails_[page];
  if (tail) return tail;
  tail = new net::Chunk;
  tail->edit([&page](std::string& bytes) {
    append_answer(bytes, *page);
    sse::join_lines(bytes, 0);
    bytes += "\n\n";
  });
  return tail;
}

}  // namespace fanlight::protocols::rest
