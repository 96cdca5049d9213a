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

  // It stops once after the headers. A head that leaves the body's end in doubt is a failure.
  [[nodiscard]] Result<Piece> take(std::string_view input);

  // Null until all of it is there.
  [[nodiscard]] const ResponseHead* head() const;
  [[nodiscard]] bool is_complete() const;
  [[nodiscard]] bool lasts_until_close() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace fanlight::net
