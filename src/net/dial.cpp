#include "net/dial.h"

#include <poll.h>
#include <sys/socket.h>

#include <fmt/core.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>

#include "base/text.h"
#include "net/tls/tls.h"

namespace fanlight::net::dial {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace websocket = beast::websocket;
using asio::ip::tcp;

constexpr Duration answer_patience = 10s;
constexpr size_t largest_message = size_t{32} * 1024 * 1024;

// Asio's blocking reads have no timeout and ignore SO_RCVTIMEO, so this waits for input before each.
class TimedSocket : public tcp::socket {
 public:
  using tcp::socket::socket;

  template <class Buffers>
  size_t read_some(const Buffers& buffers, beast::error_code& error) {
    error = {};
    if (!tls_) return await_input(error) ? tcp::socket::read_some(buffers, error) : 0;
    while (opened_.empty() && !error) receive_records(error);
    const size_t size = asio::buffer_copy(buffers, asio::buffer(opened_));
    opened_.erase(0, size);
    return size;
  }

  template <class Buffers>
  size_t write_some(const Buffers& buffers, beast::error_code& error) {
    if (!tls_) return tcp::socket::write_some(buffers, error);
    std::string text = beast::buffers_to_string(buffers);
    const iovec piece{text.data(), text.size()};
    ssize_t taken = tls_->send({&piece, 1});
    while (taken >= 0 && tls_->has_unsent()) {
      if (tls_->send_unsent() < 0) taken = -1;
    }
    error = taken < 0 ? asio::error::broken_pipe : beast::error_code{};
    return std::max<ssize_t>(taken, 0);
  }

  Result<void> start_tls(const Address& address) {
    const auto context = TlsContext::for_client_of(address.certificate);
    if (!context) return fail(context.error());
    const timeval limit{.tv_sec = answer_patience / 1s};
    ::setsockopt(native_handle(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    tls_ = TlsStream::connect(*context, native_handle(), address.ip);
    const auto step = tls_->shake_hands();
    if (step == TlsStream::Step::done) return {};
    return fail(fmt::format(
        "no TLS with {}: {}; it must show the certificate in {}, so send it SIGHUP if that was renewed",
        address.authority(), step ? "it did not answer" : step.error(), address.certificate.string()));
  }

  // Beast's stream concept asks for these overloads, but calls only those above.
  template <class Buffers>
  size_t read_some(const Buffers& buffers);
  template <class Buffers>
  size_t write_some(const Buffers& buffers);

  // Beast calls this when the closing handshake is done.
  friend void teardown(beast::role_type /*role*/, TimedSocket& socket, beast::error_code& error) {
    socket.close(error);
  }

  Duration patience = answer_patience;

 private:
  bool await_input(beast::error_code& error) {
    pollfd input{.fd = native_handle(), .events = POLLIN};
    if (poll(&input, 1, static_cast<int>(patience.count())) == 0) error = asio::error::timed_out;
    return !error;
  }

  void receive_records(beast::error_code& error) {
    if (tls_->has_ended()) error = asio::error::eof;
    if (error || !await_input(error)) return;
    std::array<char, 2 * TlsStream::record_size> buffer{};
    const ssize_t count = tls_->receive(buffer);
    if (count > 0) opened_.assign(buffer.data(), count);
    if (count == 0) error = asio::error::eof;
    if (count < 0 && errno != EAGAIN) error = {errno, beast::system_category()};
  }

  std::unique_ptr<TlsStream> tls_;
  std::string opened_;
};

Result<void> connect(TimedSocket& socket, const Address& address) {
  beast::error_code error;
  const auto ip = asio::ip::make_address(address.ip, error);
  if (!error) socket.connect({ip, static_cast<std::uint16_t>(address.port)}, error);
  if (error == asio::error::connection_refused) {
    return fail(fmt::format("nothing listens on {}; is `fanlight serve` running?", address.authority()));
  }
  if (error) return fail(fmt::format("cannot connect to {}: {}", address.authority(), error.message()));
  return address.certificate.empty() ? Result<void>{} : socket.start_tls(address);
}

std::string no_answer(const Address& address, const beast::error_code& error) {
  return fmt::format("no usable answer from {}: {}", address.authority(), error.message());
}

}  // namespace

std::string Address::authority() const {
  return ip.find(':') == std::string::npos ? fmt::format("{}:{}", ip, port)
                                           : fmt::format("[{}]:{}", ip, port);
}

Result<Response> fetch(const Address& address, const Request& request) {
  asio::io_context context;
  TimedSocket socket{context};
  if (const auto connected = connect(socket, address); !connected) return fail(connected.error());

  constexpr unsigned http_1_1 = 11;
  http::request<http::string_body> message{http::string_to_verb(request.method), request.path, http_1_1,
                                           request.json_body};
  message.set(http::field::host, address.authority());
  if (!request.bearer_token.empty())
    message.set(http::field::authorization, "Bearer " + request.bearer_token);
  if (!request.json_body.empty()) message.set(http::field::content_type, "application/json");
  message.keep_alive(false);
  message.prepare_payload();

  // A server may refuse a body and stop reading it. Its answer then says more than the failed write.
  beast::error_code error;
  http::write(socket, message, error);
  beast::flat_buffer buffer;
  http::response<http::string_body> response;
  http::read(socket, buffer, response, error);
  if (error) return fail(no_answer(address, error));
  return Response{response.result_int(), std::move(response.body())};
}

struct Socket::Connection {
  asio::io_context context;
  websocket::stream<TimedSocket, /*deflateSupported=*/false> stream{context};
};

Socket::Socket() : connection_{std::make_unique<Connection>()} {}
Socket::Socket(Socket&&) noexcept = default;
Socket::~Socket() = default;

Result<Socket> Socket::open(const Address& address, const std::string& path, const std::string& subprotocol) {
  Socket socket;
  auto& stream = socket.connection_->stream;
  if (const auto connected = connect(stream.next_layer(), address); !connected)
    return fail(connected.error());
  stream.read_message_max(largest_message);
  stream.set_option(websocket::stream_base::decorator([subprotocol](websocket::request_type& request) {
    request.set(http::field::sec_websocket_protocol, subprotocol);
  }));
  beast::error_code error;
  websocket::response_type response;
  stream.handshake(response, address.authority(), path, error);
  if (error == websocket::error::upgrade_declined) {
    return fail(fmt::format("{} refused a WebSocket at {}", address.authority(), path));
  }
  if (error) return fail(no_answer(address, error));
  return socket;
}

void Socket::set_patience(Duration patience) { connection_->stream.next_layer().patience = patience; }

Result<void> Socket::send(std::string_view text) {
  beast::error_code error;
  connection_->stream.write(asio::buffer(text), error);
  if (error) return fail("the connection was lost: " + error.message());
  return {};
}

Result<std::string> Socket::receive() {
  beast::flat_buffer buffer;
  beast::error_code error;
  connection_->stream.read(buffer, error);
  if (!error) return beast::buffers_to_string(buffer.data());
  if (close_code() == 0) return fail("the connection was lost: " + error.message());
  return fail(fmt::format("the server closed the connection: {} {}", close_code(),
                          escape_controls(connection_->stream.reason().reason.c_str())));
}

unsigned Socket::close_code() const { return connection_->stream.reason().code; }

}  // namespace fanlight::net::dial
