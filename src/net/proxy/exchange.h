#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "net/proxy/response_reader.h"
#include "net/proxy/upstream.h"

namespace fanlight::net {

// A route's upstreams, which take turns. Requests under way keep it alive past a reload.
struct UpstreamRing {
  std::deque<Upstream> all;
  size_t turns = 0;
};

// One proxied request, from the moment its head has been read. It is the handler of the client's connection
// until the answer is complete, or for good if the answer was a 101.
class ProxyExchange final : public RelayEnd, UpstreamLink::User {
 public:
  ProxyExchange(Connection& client, HttpParser parser, std::shared_ptr<UpstreamRing> upstreams,
                const config::ServerConfig& config);
  ~ProxyExchange() override;

  // Call once this exchange has become the handler of the client's connection.
  void start();

 private:
  enum class Stage : char { asking, answering, tunnel };

  size_t on_bytes(std::span<char> input) override;
  Instant on_timer(Instant now) override;
  void on_drained() override;
  void on_too_slow() override { client_.abort(); }
  void on_shutdown() override { client_.finish(); }
  [[nodiscard]] bool is_lasting() const override;

  size_t on_upstream_bytes(std::string_view input) override;
  void on_upstream_drained() override;
  void on_upstream_end(bool is_orderly) override;

  [[nodiscard]] Upstream& upstream() const { return upstreams_->all[turn_ % upstreams_->all.size()]; }
  void find_link();
  Async<> dial();
  void send_request(UpstreamLink& link);
  void pass_head(const ResponseHead& head);
  void complete(bool is_link_clean);
  void give_up(int status, std::string_view problem);
  void refuse(HttpResponse response);
  void drop_link();

  Connection& client_;
  InputValve valve_;
  HttpParser parser_;
  HttpRequest& request_;
  std::shared_ptr<UpstreamRing> upstreams_;
  const config::ServerConfig& config_;
  size_t turn_;
  size_t upstreams_tried_ = 1;
  UpstreamLink* link_ = nullptr;
  std::optional<ResponseReader> reader_;
  Stage stage_ = Stage::asking;
  bool is_upgrade_;
  bool is_request_chunked_;
  bool is_answer_chunked_ = false;
  bool may_repeat_ = false;  // whether to send the request again if the link ends now
  bool awaits_continue_;
  Instant last_progress_ = client_.loop().now();
  Scope dialling_;
};

}  // namespace fanlight::net
