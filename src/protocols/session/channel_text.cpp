#include "protocols/session/channel_text.h"

#include "base/json/json_writer.h"

namespace fanlight::protocols {

// PostgreSQL's text cannot hold a NUL.
bool is_event_name(std::string_view name) {
  constexpr size_t max_size = 256;
  return name.size() <= max_size && name.find('\0') == std::string_view::npos;
}

void append_message_json(std::string& out, const channels::Message& message) {
  append_json_object(out, "channel", message.channel.name, "event",
                     message.event.empty() ? "message" : std::string_view{message.event}, "seq",
                     message.position.seq, "ts", message.time.time_since_epoch().count(), "from",
                     unless_empty(message.user), "data", raw_json(message.data));
}

void append_states_json(std::string& out, const channels::Roster& roster) {
  out += '{';
  for (const auto& [who, state] : roster) {
    identity::append_text(out += '"', who);
    ((out += '"') += ':').append(state->json) += ',';
  }
  if (!roster.empty()) out.pop_back();
  out += '}';
}

}  // namespace fanlight::protocols
