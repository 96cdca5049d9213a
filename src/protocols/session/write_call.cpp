#include "protocols/session/write_call.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "base/text.h"
#include "net/http/http.h"

namespace fanlight::protocols {
namespace {

constexpr size_t max_idempotency_key = 255;

// A shorter stream could be guessed, and visitors all count as one user.
constexpr size_t least_stream_size = 16;

auto bad_write_call(std::string message) {
  return fail_with(data::DataError{data::Fault::bad_request, "BAD_REQUEST", std::move(message)});
}

auto wrong_method(std::string message) {
  return fail_with(
      data::DataError{data::Fault::method_not_allowed, "METHOD_NOT_ALLOWED", std::move(message)});
}

bool is_printable(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isprint); }

bool is_key(std::string_view text) {
  return !text.empty() && text.size() <= max_idempotency_key && is_printable(text);
}

}  // namespace

Segments path_parts(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return split(path, '/');
}

std::string_view action_in(const Segments& segments) {
  return !segments.empty() && segments.size() % 2 == 0 ? segments.back() : "";
}

Result<std::vector<std::string>, data::DataError> decode_path(const Segments& segments) {
  std::vector<std::string> path;
  for (const std::string_view segment : segments) {
    auto decoded = percent_decode(segment);
    if (!decoded || !is_valid_utf8(*decoded)) return bad_write_call("the path is not percent-encoded UTF-8");
    path.push_back(std::move(*decoded));
  }
  return path;
}

bool is_batch_or_call(const Segments& segments) {
  return segments == Segments{"_batch"} || (segments.size() == 2 && segments.front() == "_rpc");
}

Result<data::WriteRequest, data::DataError> route_write(std::string_view method, Segments segments) {
  using enum data::WriteRequest::Kind;
  data::WriteRequest write{.kind = method == "POST" ? create : method == "DELETE" ? remove : update};
  if (is_batch_or_call(segments)) {
    if (method != "POST") return wrong_method(fmt::format("{} takes POST", segments.front()));
    write.kind = segments.size() == 1 ? batch : call;
    segments.erase(segments.begin());
  } else {
    const bool is_known = write.kind != update || method == "PATCH" || method == "PUT";
    if (write.kind == create && segments.size() % 2 == 1 && segments.size() > 1 &&
        segments.back() == "delete" && segments[segments.size() - 2] == "bulk") {
      write.kind = remove;
      segments.pop_back();
    }
    write.is_bulk = method != "DELETE" && action_in(segments) == "bulk";
    if (write.is_bulk) segments.pop_back();
    const bool names_row = segments.size() % 2 == 0;
    if (!is_known || (!write.is_bulk && names_row == (write.kind == create)))
      return wrong_method(names_row ? "a row takes GET, PATCH and DELETE" : "a list takes GET and POST");
  }
  return decode_path(segments).map([&write](std::vector<std::string> path) {
    write.path = std::move(path);
    return std::move(write);
  });
}

Result<void, data::DataError> take_conditions(WriteConditions given, data::WriteRequest& write) {
  if (given.if_match && !is_printable(*given.if_match))
    return bad_write_call("If-Match must hold ETags or *");
  if (given.if_match && write.kind == data::WriteRequest::Kind::batch)
    return bad_write_call("a batch cannot have an ETag to match");
  write.if_match = std::move(given.if_match);
  if (given.idempotency_key && !is_key(*given.idempotency_key))
    return bad_write_call(
        fmt::format("Idempotency-Key must be 1 to {} printable ASCII characters", max_idempotency_key));
  write.idempotency_key = given.idempotency_key.value_or("");
  if (!given.retry_key) return {};
  const std::string_view key = *given.retry_key;
  const size_t dot = std::min(key.rfind('.'), key.size());
  const auto number = parse_number<std::uint64_t>(key.substr(std::min(dot + 1, key.size())));
  if (!is_key(key) || !number || dot < least_stream_size)
    return bad_write_call(fmt::format("a retry key must be {} or more random characters, a dot and a number",
                                      least_stream_size));
  write.retry_key = {std::string{key.substr(0, dot)}, *number};
  return {};
}

std::string answer_body(data::WriteRequest::Kind kind, bool is_bulk, std::string json) {
  using enum data::WriteRequest::Kind;
  if (kind == batch) {
    size_t count = 0;
    for (auto items = Json::trusted(json).children(); items != Json::Children::end(); ++items) ++count;
    return json_object("data", raw_json(json), "meta", json_object("operations", count));
  }
  if (!json.empty() && (is_bulk || kind == call)) return json_object("data", raw_json(json));
  return json;
}

}  // namespace fanlight::protocols
