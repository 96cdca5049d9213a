#include "net/websocket/websocket_frames.h"

#include <cstring>

#include "base/text.h"

namespace fanlight::net {
namespace {

using FrameEvent = FrameReader::Event;
using FrameKind = FrameReader::Kind;

constexpr size_t mask_size = 4;
constexpr size_t max_short_length = 125;
constexpr CloseReason protocol_error{1002, "protocol_error"};
constexpr CloseReason invalid_utf8{1007, "invalid_utf8"};

FrameEvent violation(CloseReason reason) { return {.kind = FrameKind::violation, .reason = reason}; }

void append_big_endian(std::string& out, std::uint64_t value, int byte_count) {
  while (byte_count-- > 0) out += static_cast<char>(value >> (8 * byte_count));
}

std::uint64_t read_big_endian(std::span<const char> bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<std::uint8_t>(byte);
  return value;
}

void unmask(std::span<char> payload, const char* mask) {
  std::uint32_t word_mask = 0;
  std::memcpy(&word_mask, mask, mask_size);
  size_t at = 0;
  for (; at + mask_size <= payload.size(); at += mask_size) {
    std::uint32_t word = 0;
    std::memcpy(&word, &payload[at], mask_size);
    word ^= word_mask;
    std::memcpy(&payload[at], &word, mask_size);
  }
  for (; at < payload.size(); ++at) payload[at] = static_cast<char>(payload[at] ^ mask[at % mask_size]);
}

bool may_be_sent(std::uint64_t code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

FrameEvent read_control(Opcode opcode, std::string_view payload) {
  if (opcode != Opcode::close) {
    return {.kind = opcode == Opcode::ping ? FrameKind::ping : FrameKind::pong, .payload = payload};
  }
  if (payload.empty()) return {.kind = FrameKind::close};
  const std::uint64_t code = read_big_endian(payload.substr(0, 2));
  if (!may_be_sent(code)) return violation(protocol_error);
  if (!is_valid_utf8(payload.substr(2))) return violation(invalid_utf8);
  return {.kind = FrameKind::close, .reason = {static_cast<std::uint16_t>(code), payload.substr(2)}};
}

}  // namespace

void append_frame_header(std::string& out, Opcode opcode, size_t payload_size) {
  out += static_cast<char>(0x80 | static_cast<int>(opcode));
  if (payload_size <= max_short_length) {
    out += static_cast<char>(payload_size);
  } else {
    const bool fits_two_bytes = payload_size <= 0xffff;
    out += static_cast<char>(fits_two_bytes ? 126 : 127);
    append_big_endian(out, payload_size, fits_two_bytes ? 2 : 8);
  }
}

void append_frame(std::string& out, Opcode opcode, std::string_view payload) {
  append_frame_header(out, opcode, payload.size());
  out += payload;
}

void append_close_frame(std::string& out, CloseReason reason) {
  std::string payload;
  if (reason.code != 0) {
    append_big_endian(payload, reason.code, 2);
    payload += reason.text;
  }
  append_frame(out, Opcode::close, payload);
}

FrameEvent FrameReader::read(std::span<char> input, size_t max_message_size) {
  if (input.size() < 2) return {};
  const bool is_final = (input[0] & 0x80) != 0;
  const auto opcode = static_cast<Opcode>(input[0] & 0x0f);
  const size_t short_length = input[1] & 0x7f;
  const bool is_control = opcode == Opcode::close || opcode == Opcode::ping || opcode == Opcode::pong;
  const bool is_expected = is_control   ? is_final && short_length <= max_short_length
                           : fragments_ ? opcode == Opcode::continuation
                                        : opcode == Opcode::text || opcode == Opcode::binary;
  const bool has_reserved_bits = (input[0] & 0x70) != 0;
  const bool is_masked = (input[1] & 0x80) != 0;
  if (!is_expected || has_reserved_bits || !is_masked) return violation(protocol_error);

  const size_t length_size = short_length == 127 ? 8 : short_length == 126 ? 2 : 0;
  if (input.size() < 2 + length_size) return {};
  const std::uint64_t length =
      length_size == 0 ? short_length : read_big_endian(input.subspan(2, length_size));
  if (!is_control && (length > max_message_size || gathered_size() + length > max_message_size)) {
    return violation(message_too_big);
  }

  const size_t header_size = 2 + length_size + mask_size;
  if (input.size() < header_size + length) return {};
  const std::span<char> payload = input.subspan(header_size, length);
  unmask(payload, &input[header_size - mask_size]);
  const std::string_view text{payload.data(), payload.size()};
  Event event = is_control ? read_control(opcode, text) : assemble(opcode, is_final, text);
  event.size = header_size + length;
  return event;
}

FrameEvent FrameReader::assemble(Opcode opcode, bool is_final, std::string_view payload) {
  if (opcode != Opcode::continuation) is_text_ = opcode == Opcode::text;
  if (!is_final && !fragments_) fragments_ = std::make_unique<std::string>();
  if (fragments_) *fragments_ += payload;
  if (!is_final) return {.kind = Kind::fragment, .payload = payload};
  if (fragments_) payload = *fragments_;
  if (is_text_ && !is_valid_utf8(payload)) return violation(invalid_utf8);
  return {
      .kind = is_text_ ? Kind::text : Kind::binary, .payload = payload, .assembled = std::move(fragments_)};
}

}  // namespace fanlight::net
