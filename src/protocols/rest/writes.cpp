#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/json_writer.h"
#include "base/saved_text.h"
#include "base/text.h"
#include "data/query/parse/parsing.h"
#include "net/websocket/websocket.h"
#include "protocols/rest/exchange.h"
#include "protocols/session/admission.h"

namespace fanlight::protocols::rest {
namespace {

constexpr size_t max_idempotency_key = 255;

auto bad_write(std::string message) {
  return fail_with(data::DataError{data::Fault::bad_request, "BAD_REQUEST", std::move(message)});
}

// An unknown parameter is refused: it might be meant as a filter, and a write must not go ahead without its
// filter.
Result<void, data::DataError> take_write_parameters(const net::HttpRequest& request,
                                                    data::WriteRequest& write) {
  const auto parameters = request.parameters();
  if (!parameters) return bad_write("the query string is not percent-encoded UTF-8");
  for (const auto& [name, value] : *parameters) {
    if (name == "on_conflict" && write.kind == data::WriteRequest::Kind::create && !write.is_bulk) {
      write.upserts = true;
      write.on_conflict = json_string(value);
    } else if (name != "hard" || write.kind != data::WriteRequest::Kind::remove) {
      return bad_write(fmt::format("this write takes no parameter {}", data::parsing::shown(name)));
    }
  }
  return {};
}

Result<void, data::DataError> take_write_headers(const net::HttpRequest& request, data::WriteRequest& write) {
  const auto is_printable = [](std::string_view text) {
    return std::ranges::all_of(text, absl::ascii_isprint);
  };
  if (request.header("If-Match")) {
    write.if_match = fmt::to_string(fmt::join(request.header_items("If-Match"), ", "));
    if (!is_printable(*write.if_match)) return bad_write("If-Match must hold ETags or *");
  }
  if (const auto key = request.header("Idempotency-Key")) {
    if (key->empty() || key->size() > max_idempotency_key || !is_printable(*key))
      return bad_write(
          fmt::format("Idempotency-Key must be 1 to {} printable ASCII characters", max_idempotency_key));
    write.idempotency_key = *key;
  }
  write.wants_rows = std::ranges::none_of(request.header_items("Prefer"), [](std::string_view item) {
    return equals_ignoring_case(item, "return=minimal");
  });
  return {};
}

Result<void, data::DataError> take_write_body(const net::HttpRequest& request, data::WriteRequest& write) {
  if (write.kind == data::WriteRequest::Kind::remove && !write.is_bulk) return {};
  const auto json = parse_saved_json(request.body);
  if (!json) return fail_with(data::DataError{data::Fault::bad_request, "INVALID_JSON", json.error()});
  write.json = json->raw();
  return {};
}

net::HttpResponse write_response(data::WriteAnswer answer, bool is_bulk, int row_status) {
  net::HttpResponse response =
      is_bulk               ? net::HttpResponse::json(200, json_object("data", raw_json(answer.json)))
      : answer.json.empty() ? net::HttpResponse{.status = 204}
                            : net::HttpResponse::json(row_status, std::move(answer.json));
  if (!answer.etag.empty()) response.headers.push_back({"ETag", std::move(answer.etag)});
  if (!answer.is_replayed) return response;
  return std::move(response)
      .with("Idempotent-Replayed", "true")
      .with("Access-Control-Expose-Headers", "Idempotent-Replayed");
}

}  // namespace

void serve_write(Exchange exchange, const net::HttpRequest& request, data::WriteRequest write) {
  // A browser sends a plain POST to any site without a preflight.
  if (!request.header("Authorization") &&
      !net::is_origin_allowed(request, exchange.services().config.server.allowed_origins))
    return exchange.refuse({data::Fault::forbidden, "FORBIDDEN", foreign_origin_cause});
  for (const auto take : {take_write_parameters, take_write_headers, take_write_body}) {
    if (const auto taken = take(request, write); !taken) return exchange.refuse(taken.error());
  }
  const identity::DataUse use{write.kind == data::WriteRequest::Kind::remove ? identity::DataUse::Kind::remove
                                                                             : identity::DataUse::Kind::write,
                              write.path};
  std::move(exchange).authenticate(
      request, use, [write = std::move(write)](Exchange admitted, identity::IdentityPtr identity) mutable {
        data::DataClient& data = *admitted.services().data;
        auto answer = [admitted = std::move(admitted), is_bulk = write.is_bulk,
                       row_status = write.kind == data::WriteRequest::Kind::create ? 201 : 200](
                          data::WriteResult result) {
          result ? admitted.send(write_response(std::move(*result), is_bulk, row_status))
                 : admitted.refuse(result.error());
        };
        data.write(std::move(identity), std::move(write), std::move(answer));
      });
}

}  // namespace fanlight::protocols::rest
