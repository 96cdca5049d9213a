#include "protocols/sse/wire.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "base/text.h"
#include "protocols/session/channel_text.h"

namespace fanlight::protocols::sse {
namespace {

constexpr std::string_view id_field = "id: ";

std::string channel_event(std::string_view name, const channels::ChannelId& channel) {
  return named_event(name, json_object("channel", channel.name));
}

}  // namespace

std::string retry_line() { return fmt::format("retry: {}\n", 1000 + random_number() % 2000); }

std::string named_event(std::string_view name, std::string_view json) {
  return fmt::format("event: {}\ndata: {}\n\n", name, json);
}

std::string place_of(channels::Position position) {
  return fmt::format(FMT_COMPILE("{:016x}-{}"), static_cast<std::uint64_t>(position.epoch), position.seq);
}

std::optional<std::vector<channels::Position>> parse_id(std::string_view id) {
  std::vector<channels::Position> positions;
  for (const std::string_view place : split(id, ',')) {
    const auto halves = split(place, '-');
    const channels::Position position{channels::parse_epoch(halves.front()),
                                      parse_number<std::uint64_t>(halves.back()).value_or(0)};
    if (place_of(position) != place) return std::nullopt;
    positions.push_back(position);
  }
  return positions;
}

void append_id(std::string& out, const Places& places) {
  out += id_field;
  for (const std::string& place : places) out.append(place) += ',';
  out.back() = '\n';
  out += '\n';
}

// In valid JSON a line break is only ever white space.
void join_lines(std::string& out, size_t start) {
  for (const char line_break : {'\n', '\r'}) {
    for (size_t at = start; (at = out.find(line_break, at)) != std::string::npos;) out[at] = ' ';
  }
}

void encode_event(std::string& out, const channels::Message& message) {
  const size_t start = out.size();
  append_message_json(out += "data: ", message);
  join_lines(out, start);
  append_all(out, "\n", id_field, place_of(message.position), "\n\n");
}

void encode_removal(std::string& out, const channels::ChannelId& channel) {
  out += channel_event("removed", channel);
}

EventParts take_event(std::string_view& events) {
  const size_t id_start = events.find('\n') + 1;
  const size_t place_start = id_start + id_field.size();
  const size_t place_end = events.find('\n', place_start);
  const EventParts parts{events.substr(0, id_start), events.substr(place_start, place_end - place_start)};
  events.remove_prefix(place_end + 2);
  return parts;
}

std::string gap_event(const channels::ChannelId& channel) { return channel_event("gap", channel); }

std::string ready_event(const Places& places) {
  std::string event = retry_line() + "event: ready\ndata: {}\n";
  append_id(event, places);
  return event;
}

std::string closing_event(std::string_view name, std::string_view cause) {
  return retry_line() + named_event(name, json_object("message", cause));
}

}  // namespace fanlight::protocols::sse
