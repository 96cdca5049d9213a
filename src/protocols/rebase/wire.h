#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json_writer.h"
#include "data/live/steps/step.h"
#include "data/query/page.h"
#include "identity/clients/connection_limit.h"
#include "identity/principal.h"
#include "net/http/http.h"

// The frames of the Rebase socket, read and written. Ids are passed as JSON; an empty one is left out.
namespace fanlight::protocols::rebase {

struct Capabilities {
  bool heartbeat = false;
  bool channel_seq = false;
  bool ping = false;
  bool delta = false;
  bool resume = false;
  bool steps = false;
};

// A client's frame. It points into the text that it was read from.
struct Frame {
  enum class Type : char {
    authenticate,
    ping,
    fetch_collection,
    fetch_one,
    count,
    subscribe_collection,
    subscribe_one,
    unsubscribe,
    save,
    remove,
    check_unique_field,
    write,
    await_commit,
    join_channel,
    leave_channel,
    broadcast,
    publish,
    channel_history,
    presence_track,
    presence_untrack,
    presence_state,
    admin,
    unknown,
  };

  Type type = Type::unknown;
  std::string_view request_id;
  Json payload;

  [[nodiscard]] bool is_for_channel() const {
    return type >= Type::join_channel && type <= Type::presence_state;
  }
};

struct Refusal {
  std::string_view code;
  std::string_view message;
  std::string_view details;  // as JSON, if there are any
  int status = 0;            // what HTTP would answer; given only for a WRITE
};

// What follows the subscription's id in an update.
enum class UpdateShape : char { list, row, row_with_etag };

// The capabilities that we grant, of those that `rebase_caps` asks for. Nothing if that parameter is absent.
[[nodiscard]] std::optional<Capabilities> parse_capabilities(const std::vector<net::HttpHeader>& parameters);

// Fails for text that is not a JSON object.
[[nodiscard]] Result<Frame> parse_frame(std::string_view text);

[[nodiscard]] std::vector<std::string> path_segments(std::string_view path);

// The query in a frame that reads or subscribes. Fails if it does not say which collection or row.
[[nodiscard]] Result<data::QueryRequest> parse_read(const Frame& frame);

inline constexpr std::string_view heartbeat_frame = R"({"type":"heartbeat"})";

[[nodiscard]] JsonText reply_frame(std::string_view type, std::string_view request_id,
                                   const JsonText& payload);
[[nodiscard]] std::string hello_frame(Capabilities granted, Duration heartbeat,
                                      identity::ConnectionId connection, size_t max_message_size);
[[nodiscard]] std::string signed_in_frame(std::string_view request_id, const identity::Principal& principal);
[[nodiscard]] std::string read_frame(std::string_view request_id, data::QueryRequest::Kind kind,
                                     const data::Page& page);

// An update is a head, which is the subscriber's own, and a tail that all subscribers of the page share.
[[nodiscard]] std::string update_head(std::string_view subscription_id, UpdateShape shape);
void append_update_tail(std::string& out, const data::Page& page, UpdateShape shape);

// The head and the tail of a delta: a list's changes since the previous frame. See edits_json().
[[nodiscard]] std::string delta_head(std::string_view subscription_id);
void append_delta_tail(std::string& out, std::string_view edits, const data::Page& page);

// Follows the results of a step. `behind` is an object of subscription ids and rounds.
[[nodiscard]] std::string step_frame(const data::StepEnd& step, const JsonText& behind);

[[nodiscard]] JsonText message_json(std::string_view message);
[[nodiscard]] JsonText error_json(Refusal refusal);
[[nodiscard]] std::string error_frame(std::string_view request_id, Refusal refusal,
                                      std::string_view channel = {});
[[nodiscard]] std::string auth_error_frame(std::string_view request_id, Refusal refusal);
// As error_frame, and addressed to the channel too if the frame was for one.
[[nodiscard]] std::string refusal_frame(const Frame& frame, Refusal refusal);
[[nodiscard]] std::string subscription_error_frame(std::string_view subscription_id, Refusal refusal);

}  // namespace fanlight::protocols::rebase
