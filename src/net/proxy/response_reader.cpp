#include "net/proxy/response_reader.h"

#include <boost/beast/http/basic_parser.hpp>

#include "base/text.h"

namespace fanlight::net {

class ResponseReader::Parser final : public boost::beast::http::basic_parser<false> {
 public:
  ResponseHead head;
  size_t head_bytes = 0;
  std::string_view body;

 private:
  using Text = boost::beast::string_view;
  using Error = boost::beast::error_code;

  void on_response_impl(int status, Text reason, int /*version*/, Error& /*error*/) override {
    head.status = status;
    head.reason = reason;
    head_bytes = reason.size();
  }

  void on_field_impl(boost::beast::http::field field, Text name, Text value, Error& error) override {
    if (is_header_done()) return;
    if (field == boost::beast::http::field::transfer_encoding && !equals_ignoring_case(value, "chunked"))
      error = boost::beast::http::error::bad_transfer_encoding;
    head_bytes += name.size() + value.size();
    head.headers.push_back({std::string{name}, std::string{value}});
  }

  void on_header_impl(Error& /*error*/) override {
    if (const auto length = content_length()) head.content_length = *length;
    head.keeps_alive = keep_alive();
  }

  size_t on_body_impl(Text bytes, Error& /*error*/) override {
    body = bytes;
    return bytes.size();
  }

  size_t on_chunk_body_impl(std::uint64_t /*left*/, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }

  void on_request_impl(boost::beast::http::verb /*verb*/, Text /*method*/, Text /*target*/, int /*version*/,
                       Error& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/, Error& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Error& /*error*/) override {}
  void on_finish_impl(Error& /*error*/) override {}
};

ResponseReader::ResponseReader(bool answers_head_request) : parser_{std::make_unique<Parser>()} {
  parser_->header_limit(HttpParser::max_head_size);
  parser_->body_limit(boost::none);
  parser_->skip(answers_head_request);
}

ResponseReader::~ResponseReader() = default;

Result<ResponseReader::Piece> ResponseReader::take(std::string_view input) {
  boost::beast::error_code error;
  parser_->body = {};
  const size_t taken = parser_->put(boost::asio::const_buffer{input.data(), input.size()}, error);
  if (error && error != boost::beast::http::error::need_more) return fail(error.message());
  // Beast's own limit counts only what it has not taken yet, and leaves out chunks' headers and trailers.
  if ((error && input.size() - taken > HttpParser::max_head_size) ||
      parser_->head_bytes > HttpParser::max_head_size ||
      parser_->head.headers.size() > 2 * HttpParser::max_headers)
    return fail("its headers are too long or too many");
  return Piece{taken, parser_->body};
}

const ResponseHead* ResponseReader::head() const {
  return parser_->is_header_done() ? &parser_->head : nullptr;
}

bool ResponseReader::is_complete() const { return parser_->is_done(); }

bool ResponseReader::lasts_until_close() const { return parser_->is_header_done() && parser_->need_eof(); }

}  // namespace fanlight::net
