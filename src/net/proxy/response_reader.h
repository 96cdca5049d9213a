#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/http/http.h"

namespace fanlight::net {

struct ResponseHead {
  int status = 0;
  std::string reason;
  std::vector<HttpHeader> headers;
  std::optional<size_t> content_length;
  bool keeps_alive = false;
};

// Reads one response from input that arrives in pieces, and keeps none of its body.
class ResponseReader {
 public:
  struct Piece {
    size_t taken = 0;       // 0 asks for more input
    std::string_view body;  // within the input, without any chunk framing
  };

  explicit ResponseReader(bool answers_head_request);
  ~ResponseReader();

  // Consumes input, and stops at the end of the headers before going on to the body. Fails if the head makes
  // it ambiguous where the body ends.
  [[nodiscard]] Result<Piece> take(std::string_view input);

  // Null until the whole head has been read.
  [[nodiscard]] const ResponseHead* head() const;
  [[nodiscard]] bool is_complete() const;
  [[nodiscard]] bool lasts_until_close() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace fanlight::net
