#include <fmt/core.h>

#include "data/query/row_id.h"
#include "protocols/rebase/session.h"

namespace fanlight::protocols::rebase {
namespace {

// Reads the path from an object that has `path` and, if `names_row` is set, `id`.
Result<std::vector<std::string>> path_in(Json place, bool names_row) {
  const Frame read{.type = names_row ? Frame::Type::fetch_one : Frame::Type::count, .payload = place};
  return parse_read(read).map([](data::QueryRequest request) { return std::move(request.path); });
}

Result<data::WriteRequest> parse_save(Json payload) {
  const bool has_id = payload["id"].has_value();
  const Json status = payload["status"];
  const Json upsert = payload["upsert"];
  if (status.has_value() && !status.equals("new") && !status.equals("copy") && !status.equals("existing"))
    return fail("payload.status must be new, copy or existing");
  if (upsert.has_value() && !upsert.is(Json::Type::boolean))
    return fail("payload.upsert must be true or false");
  const bool upserts = upsert.as_bool().value_or(false);
  const bool updates = !upserts && (status.has_value() ? status.equals("existing") : has_id);
  auto path = path_in(payload, has_id || updates);
  if (!path) return fail(path.error());
  if (path->size() % 2 == (has_id ? 1 : 0)) return fail("payload.path must name a list");
  return data::WriteRequest{
      .kind = updates ? data::WriteRequest::Kind::update : data::WriteRequest::Kind::create,
      .upserts = upserts,
      .path = std::move(*path),
      .json = std::string{payload["values"].raw()},
      .on_conflict = std::string{payload["onConflict"].raw()}};
}

Result<data::WriteRequest> parse_delete(Json payload) {
  auto path = path_in(payload["row"], true);
  if (!path) return fail("payload.row must have a path that names a collection, and an id");
  return data::WriteRequest{.kind = data::WriteRequest::Kind::remove, .path = std::move(*path)};
}

Result<data::QueryRequest> parse_unique_check(Json payload) {
  auto path = path_in(payload, false);
  if (!path) return fail(path.error());
  const Json name = payload["name"];
  const Json value = payload["value"];
  if (!name.is(Json::Type::string) || !value.exists())
    return fail("payload.name must name a field, and payload.value give its value");
  // NULL collides with nothing.
  const std::string condition = value.has_value() ? fmt::format(R"(["==",{}])", value.raw()) : R"(["in",[]])";
  data::QueryRequest count{.kind = data::QueryRequest::Kind::count,
                           .path = std::move(*path),
                           .json = fmt::format(R"({{"filter":{{{}:{}}}}})", name.raw(), condition)};
  count.except_id = data::id_text(payload["id"]);
  if (payload["id"].has_value() && !count.except_id)
    return fail(fmt::format("payload.id must be {}", data::id_forms));
  return count;
}

void send_failure(Session& session, std::string_view request_id, const data::DataError& error,
                  const std::string& collection = {}) {
  session.refuse({.request_id = request_id}, {error.code, error.message, error.details}, {collection});
}

void write_row(Session& session, const Frame& frame, identity::IdentityPtr identity) {
  const bool is_save = frame.type == Frame::Type::save;
  auto request = is_save ? parse_save(frame.payload) : parse_delete(frame.payload);
  if (!request) return session.refuse(frame, {"BAD_REQUEST", request.error()});
  if (const Json etag = frame.payload["ifMatch"]; etag.has_value()) {
    request->if_match = etag.as_string();
    if (!request->if_match) return session.refuse(frame, {"BAD_REQUEST", "payload.ifMatch must be an ETag"});
  }
  auto on_result = [&session, is_save, collection = request->path.front(),
                    request_id = std::string{frame.request_id}](const data::WriteResult& result) {
    if (!session.check_expiry()) return;
    if (!result) return send_failure(session, request_id, result.error(), collection);
    if (!is_save)
      return session.send(reply_frame("DELETE_SUCCESS", request_id, json_object("success", true)));
    session.send(reply_frame("SAVE_SUCCESS", request_id,
                             json_object("row", raw_json(result->json), "etag", result->etag)));
  };
  session.services().data->write(std::move(identity), std::move(*request),
                                 session.connection().awaiting(std::move(on_result)));
}

void check_unique(Session& session, const Frame& frame, identity::IdentityPtr identity) {
  auto request = parse_unique_check(frame.payload);
  if (!request) return session.refuse(frame, {"BAD_REQUEST", request.error()});
  auto on_result = [&session, collection = request->path.front(),
                    request_id = std::string{frame.request_id}](const data::PageResult& result) {
    if (!session.check_expiry()) return;
    if (!result) return send_failure(session, request_id, result.error(), collection);
    session.send(reply_frame("CHECK_UNIQUE_FIELD_SUCCESS", request_id,
                             json_object("isUnique", (*result)->total == 0U)));
  };
  session.services().data->read(std::move(identity), std::move(*request),
                                session.connection().awaiting(std::move(on_result)));
}

}  // namespace

void serve_write_frame(Session& session, const Frame& frame) {
  auto identity = session.data_identity();
  if (!identity) return send_failure(session, frame.request_id, identity.error());
  frame.type == Frame::Type::check_unique_field ? check_unique(session, frame, std::move(*identity))
                                                : write_row(session, frame, std::move(*identity));
}

}  // namespace fanlight::protocols::rebase
