#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

// WebSocket framing (RFC 6455), without I/O and without extensions.
namespace fanlight::net {

enum class Opcode : std::uint8_t { continuation = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

struct CloseReason {
  std::uint16_t code = 0;  // 0: the frame carries none
  std::string_view text;
};

inline constexpr CloseReason going_away{1001, "server_shutdown"};
inline constexpr CloseReason binary_not_supported{1003, "binary_not_supported"};
inline constexpr CloseReason message_too_big{1009, "message_too_big"};
inline constexpr CloseReason try_again{1013, "interrupted"};

// Server frames are not masked, which is what lets many sockets share one.
void append_frame_header(std::string& out, Opcode opcode, size_t payload_size);
void append_frame(std::string& out, Opcode opcode, std::string_view payload);
void append_close_frame(std::string& out, CloseReason reason);

// Turns a client's bytes into messages, one frame at a time.
class FrameReader {
 public:
  enum class Kind : char { incomplete, fragment, text, binary, ping, pong, close, violation };

  struct Event {
    Kind kind = Kind::incomplete;
    size_t size = 0;           // of the frame on the wire
    std::string_view payload;  // inside the input, or inside `assembled`
    CloseReason reason;        // the peer's for close; ours for a violation
    std::unique_ptr<std::string> assembled;
  };

  // Unmasks in place. A message over the limit is a violation as soon as a header announces it.
  [[nodiscard]] Event read(std::span<char> input, size_t max_message_size);

  // The size of the fragments received so far of a message that is not whole yet.
  [[nodiscard]] size_t gathered_size() const { return fragments_ ? fragments_->size() : 0; }

 private:
  Event assemble(Opcode opcode, bool is_final, std::string_view payload);

  std::unique_ptr<std::string> fragments_;
  bool is_text_ = false;
};

}  // namespace fanlight::net
