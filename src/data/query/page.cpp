#include "data/query/page.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "data/query/cursor.h"
#include "data/query/values/utc_time.h"

namespace fanlight::data {
namespace {

bool has_more(const Page& page) {
  const Query& query = *page.query;
  if (query.wants_rows && query.looks_ahead()) return !page.rows.empty() && page.rows.back()->is_followed;
  return query.offset + page.rows.size() < page.total.value_or(0);
}

// Appends the JSON in compact form, with sorted keys. Anything nested deeper than `max_depth` is left as it
// was stored.
void append_canonical(std::string& out, Json value, int depth) {
  constexpr int max_depth = 64;
  const bool is_object = value.is(Json::Type::object);
  if ((!is_object && !value.is(Json::Type::array)) || depth == max_depth) {
    out += value.raw();
    return;
  }
  std::vector<Json::Member> members;
  for (const Json::Member& member : value.children()) members.push_back(member);
  if (is_object) {
    std::ranges::stable_sort(members, {}, [](const Json::Member& member) {
      return member.key.raw().substr(1, member.key.raw().size() - 2);
    });
  }
  out += is_object ? '{' : '[';
  for (const Json::Member& member : members) {
    if (&member != &members.front()) out += ',';
    if (is_object) out.append(member.key.raw()) += ':';
    append_canonical(out, member.value, depth + 1);
  }
  out += is_object ? '}' : ']';
}

}  // namespace

size_t size_of_rows(const Page& page) {
  size_t size = page.rows.empty() ? 2 : 1;
  for (const RowPtr& row : page.rows) size += row->json.size() + 1;
  return size;
}

void append_rows(std::string& out, const Page& page) {
  constexpr size_t room_for_meta = 256;
  out.reserve(out.size() + size_of_rows(page) + room_for_meta);
  out += '[';
  for (const RowPtr& row : page.rows) {
    if (&row != &page.rows.front()) out += ',';
    out += row->json;
  }
  out += ']';
}

void append_meta(std::string& out, const Page& page) {
  const Query& query = *page.query;
  const bool is_partial = query.wants_total && !page.total;
  const bool continues = !is_partial && has_more(page);
  const bool has_cursor = continues && query.issues_cursors && !page.rows.empty();
  const bool is_filling = query.range && !query.range->until.empty() && query.issues_cursors &&
                          2 * page.rows.size() > query.limit;
  std::string counted_at;
  if (page.total_as_of) UtcTime::of(*page.total_as_of).append_iso(counted_at);
  append_json_object(out, "total", only_if(query.wants_total && page.total, page.total), "limit", query.limit,
                     "offset", query.offset, "hasMore", continues, "nextCursor",
                     unless_empty(has_cursor ? cursor_at(query, *page.rows.back()) : ""), "splitCursor",
                     unless_empty(is_filling ? cursor_at(query, *page.rows[page.rows.size() / 2]) : ""),
                     "partial", only_if(is_partial, true), "totalAsOf", unless_empty(counted_at));
}

std::string etag_of(const Query& query, const Row& row) {
  const bool has_whole_row_apart = query.kind == Query::Kind::one && !row.extras.empty();
  std::string hashed = "r:";
  append_canonical(hashed, Json::trusted(has_whole_row_apart ? row.extras : row.json), 0);
  return '"' + to_hex(sha256(hashed)) + '"';
}

}  // namespace fanlight::data
