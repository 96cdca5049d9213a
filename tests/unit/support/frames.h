#pragma once

#include <string>

#include "net/websocket/websocket_frames.h"

namespace fanlight {

// A frame as a client sends it.
inline std::string client_frame(net::Opcode opcode, std::string_view payload, bool is_final = true) {
  constexpr std::string_view mask = "\x91\x02\xf3\x44";
  std::string frame;
  net::append_frame_header(frame, opcode, payload.size());
  if (!is_final) frame[0] &= 0x7f;
  frame[1] |= '\x80';
  frame += mask;
  for (size_t at = 0; at < payload.size(); ++at) frame += static_cast<char>(payload[at] ^ mask[at % 4]);
  return frame;
}

}  // namespace fanlight
