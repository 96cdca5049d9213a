#include "protocols/rest/routes.h"

#include "base/text.h"
#include "protocols/rest/exchange.h"

namespace fanlight::protocols::rest {
namespace {

constexpr std::string_view base_path = "/api/data";
constexpr size_t max_body = 10 * megabyte;

std::vector<std::string_view> segments_of(std::string_view path) {
  path.remove_prefix(std::min(base_path.size() + 1, path.size()));
  if (path.ends_with('/')) path.remove_suffix(1);
  return split(path, '/');
}

using Segments = std::vector<std::string_view>;

// An action stands where an id would. It is matched as sent, so `%63ount` is the row with the id `count`.
std::string_view action_in(const Segments& segments) {
  return segments.size() % 2 == 0 ? segments.back() : "";
}

// Decodes the segments into `path`. If one is malformed, refuses the request and returns false.
bool decode_path(const Exchange& exchange, const Segments& segments, std::vector<std::string>& path) {
  for (const std::string_view segment : segments) {
    auto decoded = percent_decode(segment);
    if (!decoded || !is_valid_utf8(*decoded)) {
      exchange.refuse({data::Fault::bad_request, "BAD_REQUEST", "the path is not percent-encoded UTF-8"});
      return false;
    }
    path.push_back(std::move(*decoded));
  }
  return true;
}

void dispatch_write(Exchange exchange, const net::HttpRequest& request, Segments segments) {
  using enum data::WriteRequest::Kind;
  const std::string& method = request.method;
  data::WriteRequest write{.kind = method == "POST" ? create : method == "DELETE" ? remove : update};
  const bool is_known = write.kind != update || method == "PATCH" || method == "PUT";
  if (write.kind == create && segments.size() % 2 == 1 && segments.size() > 1 &&
      segments.back() == "delete" && segments[segments.size() - 2] == "bulk") {
    write.kind = remove;
    segments.pop_back();
  }
  write.is_bulk = method != "DELETE" && action_in(segments) == "bulk";
  if (write.is_bulk) segments.pop_back();
  const bool names_row = segments.size() % 2 == 0;
  if (!is_known || (!write.is_bulk && names_row == (write.kind == create))) {
    return exchange.refuse({data::Fault::method_not_allowed, "METHOD_NOT_ALLOWED",
                            names_row ? "a row takes GET, PATCH and DELETE" : "a list takes GET and POST"});
  }
  if (decode_path(exchange, segments, write.path))
    serve_write(std::move(exchange), request, std::move(write));
}

void dispatch(const Services& services, const net::HttpRequest& request, net::HttpReply reply) {
  Exchange exchange{services, request, std::move(reply)};
  if (request.method == "OPTIONS") return exchange.answer_preflight(request);

  Segments segments = segments_of(request.path);
  const std::string_view action = action_in(segments);
  if (segments == Segments{"_batch"})
    return exchange.refuse({data::Fault::not_supported, "NOT_SUPPORTED", "_batch is not supported"});
  const bool is_get = request.method == "GET" || request.method == "HEAD";
  const bool is_posted_read = request.method == "POST" && (action == "query" || action == "count");
  if (!is_get && !is_posted_read) return dispatch_write(std::move(exchange), request, std::move(segments));
  if (action == "aggregate")
    return exchange.refuse({data::Fault::not_supported, "NOT_SUPPORTED", "aggregate is not supported"});

  data::QueryRequest read{.dialect =
                              is_get ? data::QueryRequest::Dialect::url : data::QueryRequest::Dialect::body};
  if (is_posted_read || action == "count") {
    read.kind = action == "count" ? data::QueryRequest::Kind::count : data::QueryRequest::Kind::list;
    segments.pop_back();
  }
  if (decode_path(exchange, segments, read.path)) serve_read(std::move(exchange), request, std::move(read));
}

}  // namespace

void add_routes(net::Router& router, const Services& services) {
  router.add({.path = std::string{base_path},
              .serve = std::bind_front(dispatch, std::cref(services)),
              .reach = net::Route::Reach::subtree,
              .max_body = max_body});
}

}  // namespace fanlight::protocols::rest
