#include <algorithm>

#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "base/saved_text.h"
#include "base/text.h"
#include "data/query/parse/parsing.h"
#include "net/http/origin.h"
#include "protocols/rest/exchange.h"
#include "protocols/session/admission.h"
#include "protocols/session/write_call.h"

namespace fanlight::protocols::rest {
namespace {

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
  WriteConditions conditions{.idempotency_key = std::optional<std::string>{request.header("Idempotency-Key")},
                             .retry_key = std::optional<std::string>{request.header("Fanlight-Retry-Key")}};
  if (request.header("If-Match"))
    conditions.if_match = fmt::to_string(fmt::join(request.header_items("If-Match"), ", "));
  write.wants_rows = std::ranges::none_of(request.header_items("Prefer"), [](std::string_view item) {
    return equals_ignoring_case(item, "return=minimal");
  });
  return take_conditions(std::move(conditions), write);
}

Result<void, data::DataError> take_write_body(const net::HttpRequest& request, data::WriteRequest& write) {
  if (write.kind == data::WriteRequest::Kind::remove && !write.is_bulk) return {};
  const bool has_no_arguments = write.kind == data::WriteRequest::Kind::call && request.body.empty();
  const auto json = parse_saved_json(has_no_arguments ? "{}" : std::string_view{request.body});
  if (!json) return fail_with(data::DataError{data::Fault::bad_request, "INVALID_JSON", json.error()});
  write.json = json->raw();
  return {};
}

net::HttpResponse write_response(data::WriteAnswer answer, data::WriteRequest::Kind kind, bool is_bulk) {
  std::string body = answer_body(kind, is_bulk, std::move(answer.json));
  const int status = kind == data::WriteRequest::Kind::create && !is_bulk ? 201 : 200;
  net::HttpResponse response =
      body.empty() ? net::HttpResponse{.status = 204} : net::HttpResponse::json(status, std::move(body));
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
  const auto shared = std::make_shared<data::WriteRequest>(std::move(write));
  std::move(exchange).authenticate(
      request, [shared](const identity::Principal& principal) { return admit_write(principal, *shared); },
      [shared](Exchange admitted, identity::IdentityPtr identity) {
        data::DataClient& data = *admitted.services().data;
        auto answer = [admitted = std::move(admitted), kind = shared->kind,
                       is_bulk = shared->is_bulk](data::WriteResult result) {
          result ? admitted.send(write_response(std::move(*result), kind, is_bulk))
                 : admitted.refuse(result.error());
        };
        data.write(std::move(identity), std::move(*shared), std::move(answer));
      });
}

}  // namespace fanlight::protocols::rest
