#include "protocols/rebase/peer.h"

#include <fmt/core.h>

namespace fanlight::protocols::rebase {
namespace {

// A long frame is charged as several, or the budget would let one client have gigabytes parsed.
constexpr size_t bytes_per_charge = 64 * kilobyte;

// A client that ignores refusals is closed once it has sent twice its budget and this many frames more.
constexpr size_t flood_margin = 1000;
constexpr net::CloseReason flooding{1008, "rate_limited"};

}  // namespace

Peer::Peer(net::Connection& connection, const Services& services, identity::ConnectionLimit::Slot slot,
           std::optional<Capabilities> capabilities)
    : net::WebSocket{connection},
      capabilities_{capabilities.value_or(Capabilities{})},
      services_{services},
      slot_{std::move(slot)} {
  if (capabilities) send(hello_frame(capabilities_, config().rebase.heartbeat, slot_.id()));
}

Instant Peer::on_timer(Instant now) {
  const Duration heartbeat = config().rebase.heartbeat;
  if (now < last_beat_ + heartbeat) return last_beat_ + heartbeat;
  // Any input counts as the pong, which may be waiting behind a long frame or behind input that we hold.
  if (connection().last_heard() < answer_due_since_) {
    connection().abort();
    return never;
  }
  send_ping();
  if (capabilities_.heartbeat) send(heartbeat_frame);
  last_beat_ = answer_due_since_ = now;
  return now + heartbeat;
}

void Peer::send(std::string_view head, net::ChunkRef shared_tail) {
  const auto tail_size = static_cast<std::uint32_t>(shared_tail->bytes().size());
  std::string header;
  net::append_frame_header(header, net::Opcode::text, head.size() + tail_size);
  connection().send(header, head);
  connection().send({.chunk = std::move(shared_tail), .end = tail_size});
}

// Abort without a Close frame. There is no close code for a slow reader, and an update may have been cut
// after its head, so that no frame could follow it.
void Peer::on_too_slow() {
  identity::note_slow_reader("rebase", uid());
  connection().abort();
}

void Peer::note(Refusal refusal, const identity::Grounds& grounds) const {
  identity::note_refusal("rebase", refusal.code, refusal.message, uid(), grounds);
}

void Peer::refuse(const Frame& frame, Refusal refusal, const identity::Grounds& grounds) {
  note(refusal, grounds);
  send(refusal_frame(frame, refusal));
}

void Peer::on_text(std::string_view text) {
  const Result<Frame> frame = parse_frame(text);
  const Result<void> charged = charge(frame && frame->is_for_channel(), text.size());
  if (!frame) return refuse({}, {"INTERNAL_ERROR", frame.error()});
  if (!charged) return refuse(*frame, {"RATE_LIMITED", charged.error()});
  if (frame->type == Frame::Type::ping && capabilities_.ping) return send(heartbeat_frame);
  on_frame(*frame);
}

Result<void> Peer::charge(bool is_for_channel, size_t size) {
  if (const Instant now = monotonic_now(); now >= budget_.ends) budget_ = {.ends = now + 1min};
  const size_t limit =
      is_for_channel ? config().rebase.channel_frames_per_minute : config().rebase.request_budget();
  std::uint32_t& spent = is_for_channel ? budget_.channel_frames : budget_.requests;
  const bool is_within = spent < limit;
  spent += 1 + size / bytes_per_charge;
  if (is_within) return {};
  if (spent > 2 * limit + flood_margin) close(flooding);
  return fail(fmt::format("a socket may send {} {}", limit,
                          is_for_channel ? "channel frames a minute (rebase.channel_frames_per_minute)"
                                         : "frames a minute (rebase.requests_per_minute)"));
}

}  // namespace fanlight::protocols::rebase
