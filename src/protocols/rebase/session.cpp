#include "protocols/rebase/session.h"

#include <algorithm>

namespace fanlight::protocols::rebase {
namespace {

constexpr size_t max_size_before_sign_in = 64 * kilobyte;

}  // namespace

Session::Session(net::Connection& connection, const Services& services, UpdateTails& tails,
                 identity::ConnectionLimit::Slot slot, std::optional<Capabilities> capabilities,
                 IpAddress address)
    : Peer{connection, services, std::move(slot), capabilities}, tails_{tails}, allowance_{address} {}

Instant Session::on_timer(Instant now) {
  if (!sign_in_.recheck()) return never;
  const Duration token_left = std::min(sign_in_.principal()->time_left(), config().rebase.heartbeat);
  return std::min({Peer::on_timer(now), now + token_left, channels_ ? channels_->on_timer(now) : never});
}

size_t Session::max_message_size() const {
  return std::min(config().rebase.max_message_size,
                  sign_in_.is_missing() ? max_size_before_sign_in : SIZE_MAX);
}

void Session::on_frame(const Frame& frame) {
  if (!sign_in_.recheck()) return;
  if (frame.type == Frame::Type::authenticate) return sign_in_.authenticate(frame);
  if (sign_in_.is_missing()) return refuse(frame, {"UNAUTHORIZED", "sign in first, with AUTHENTICATE"});
  sign_in_.confirm(frame, [this](const Frame& confirmed) { serve(confirmed); });
}

void Session::serve(const Frame& frame) {
  using enum Frame::Type;
  if (const auto admitted = allowance_.admit(frame, *sign_in_.principal(), services()); !admitted)
    return refuse(frame, {admitted.error().code, admitted.error().message, admitted.error().details});
  switch (frame.type) {
    case fetch_collection:
    case fetch_one:
    case count:
      return reads().fetch(frame);
    case subscribe_collection:
    case subscribe_one:
      return reads().subscribe(frame);
    case unsubscribe:
      return reads().unsubscribe(frame);
    case save:
    case Frame::Type::remove:
    case check_unique_field:
      if (!writes_) writes_ = std::make_unique<Writes>(*this, sign_in_);
      return writes_->serve(frame);
    case publish:
      if (!capabilities().resume)
        return refuse(frame, {"UNKNOWN_MESSAGE_TYPE", "PUBLISH needs the capability resume in rebase_caps"});
      [[fallthrough]];
    case join_channel:
    case leave_channel:
    case broadcast:
    case channel_history:
    case presence_track:
    case presence_untrack:
    case presence_state:
      if (!channels_) channels_ = std::make_unique<Channels>(*this, sign_in_.principal());
      return channels_->serve(frame);
    case admin:
      return refuse(frame,
                    {"NOT_SUPPORTED", "the admin tool's SQL, branch and metadata frames are not served"});
    case ping:
      return refuse(frame, {"UNKNOWN_MESSAGE_TYPE", "ping needs the capability ping in rebase_caps"});
    case authenticate:
    case unknown:
      return refuse(frame,
                    {"UNKNOWN_MESSAGE_TYPE", "the frame's type is missing or not one of the protocol's"});
  }
}

void Session::on_signed_in() {
  if (reads_) reads_->follow_sign_in();
  if (channels_) channels_->become(sign_in_.principal());
  connection().wake_by(on_timer(monotonic_now()));
}

Reads& Session::reads() {
  if (!reads_) reads_ = std::make_unique<Reads>(*this, sign_in_, tails_, allowance_.address());
  return *reads_;
}

}  // namespace fanlight::protocols::rebase
