#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/fairness/owner.h"
#include "base/realm.h"
#include "base/time.h"
#include "identity/clients/connection_limit.h"

// The one model of a message, whichever protocol it came through and whichever it leaves by.
namespace fanlight::channels {

struct ChannelId {
  std::string name;
  Realm realm = Realm::shared;

  bool operator==(const ChannelId&) const = default;

  template <class State>
  friend State AbslHashValue(State state, const ChannelId& id) {
    return State::combine(std::move(state), id.name, id.realm);
  }
};

// One run of a channel's numbering. Numbers of different epochs say nothing about each other.
enum class Epoch : std::uint64_t { unknown = 0 };

// A place in a channel: after message `seq`, or at its start if that is 0.
struct Position {
  Epoch epoch = Epoch::unknown;
  std::uint64_t seq = 0;
};

struct Message {
  ChannelId channel;
  std::string data;               // valid JSON, byte for byte as it was published
  std::string user;               // empty if there is no sender
  std::string event;              // empty if the protocol has no event names
  identity::ConnectionId origin;  // nobody, unless it came through a client's connection
  std::string imported_origin;    // replaces `origin` in a message imported from another server
  bool is_anonymous = false;      // the application has not vouched for the sender
  bool is_retained = false;       // set by the broker: it was stored before anyone got it
  Owner owner = Owner::backend;   // of the memory and storage that it takes
  Position position;              // set by the broker
  WallTime time = wall_now();
  Instant accepted = monotonic_now();
};

using MessagePtr = std::shared_ptr<const Message>;

// 16 hexadecimal digits. Text that we did not write reads as the unknown epoch.
[[nodiscard]] std::string to_text(Epoch epoch);
[[nodiscard]] Epoch parse_epoch(std::string_view text);

}  // namespace fanlight::channels
