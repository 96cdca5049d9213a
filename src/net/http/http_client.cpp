#include "net/http/http_client.h"

#include <cstdlib>
#include <map>
#include <stdexcept>

#include <curl/curl.h>
#include <fmt/core.h>

namespace fanlight::net {
namespace {

constexpr long max_redirects = 3;
constexpr long authorities_cache_seconds = 60;

CURLM* open_curl_multi() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURLM* multi = started == CURLE_OK ? curl_multi_init() : nullptr;
  if (multi == nullptr) throw std::runtime_error{"libcurl cannot be started"};
  return multi;
}

}  // namespace

// One call under way. libcurl holds pointers into it.
struct CurlTransfer : Pinned {
  CurlTransfer(HttpCall wanted, Callback<Result<HttpAnswer>> on_end)
      : call{std::move(wanted)}, done{std::move(on_end)} {
    if (!easy) throw std::bad_alloc{};
    // Waiting for "100 Continue" would cost a second with servers that never send it.
    call.headers.emplace_back("Expect:");
    for (const std::string& header : call.headers)
      headers.reset(curl_slist_append(headers.release(), header.c_str()));
    set(CURLOPT_URL, call.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, call.url.starts_with("http:") ? "http,https" : "https");
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_USERAGENT, "Fanlight");
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(call.timeout.count()));
    set(CURLOPT_NOSIGNAL, 1L);
    // Without this, giving up on a call waits for its name lookup.
    set(CURLOPT_QUICK_EXIT, 1L);
    set(CURLOPT_WRITEFUNCTION, &CurlTransfer::on_bytes);
    set(CURLOPT_WRITEDATA, this);
    // A folder of authorities would add to SSL_CERT_FILE, and make curl parse them all for each connection.
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    set(CURLOPT_CA_CACHE_TIMEOUT, authorities_cache_seconds);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
    if (const char* authorities = std::getenv("SSL_CERT_FILE")) set(CURLOPT_CAINFO, authorities);
    if (call.body) {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body->size()));
      set(CURLOPT_POSTFIELDS, call.body->data());
    } else {
      set(CURLOPT_FOLLOWLOCATION, 1L);
      set(CURLOPT_MAXREDIRS, max_redirects);
    }
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy.get(), option, value);
  }

  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* self) {
    CurlTransfer& transfer = *static_cast<CurlTransfer*>(self);
    if (transfer.call.max_reply == 0) return count;
    if (transfer.body.size() + count > transfer.call.max_reply) return 0;
    transfer.body.append(bytes, count);
    return count;
  }

  [[nodiscard]] Result<HttpAnswer> outcome(CURLcode code) {
    if (code == CURLE_WRITE_ERROR) return fail(fmt::format("the answer has over {} bytes", call.max_reply));
    if (code != CURLE_OK) return fail(curl_easy_strerror(code));
    long status = 0;
    curl_easy_getinfo(easy.get(), CURLINFO_RESPONSE_CODE, &status);
    return HttpAnswer{static_cast<int>(status), std::move(body)};
  }

  HttpCall call;
  Callback<Result<HttpAnswer>> done;
  std::string body;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), curl_easy_cleanup};
};

// Drives libcurl from the loop. libcurl says which sockets and which timeout it waits for, and is called when
// a socket is ready or the time is up.
class HttpClient::Transfers : Pinned {
 public:
  explicit Transfers(Loop& loop) : loop_{loop} {
    curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, &Transfers::on_socket_wish);
    curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, &Transfers::on_timer_wish);
    curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  }

  ~Transfers() {
    for (const auto& [easy, transfer] : running_) curl_multi_remove_handle(multi_, easy);
    running_.clear();
    curl_multi_cleanup(multi_);
  }

  void add(std::unique_ptr<CurlTransfer> transfer) {
    CURL* easy = transfer->easy.get();
    if (const CURLMcode code = curl_multi_add_handle(multi_, easy); code != CURLM_OK)
      return loop_.answer(std::move(transfer->done), fail(curl_multi_strerror(code)));
    running_[easy] = std::move(transfer);
    advance(CURL_SOCKET_TIMEOUT, 0);
  }

 private:
  struct WatchedSocket final : Watch::Listener {
    WatchedSocket(Transfers& transfers, curl_socket_t socket)
        : owner{transfers}, descriptor{socket}, watch{transfers.loop_, socket, *this} {}

    // advance() may destroy this WatchedSocket.
    void on_ready(Watch::Events ready) override {
      watch.want(wish);
      owner.advance(descriptor, (ready.read ? CURL_CSELECT_IN : 0) | (ready.write ? CURL_CSELECT_OUT : 0));
    }

    Transfers& owner;
    curl_socket_t descriptor;
    Watch watch;
    Watch::Events wish;
  };

  static int on_socket_wish(CURL* /*easy*/, curl_socket_t descriptor, int what, void* self,
                            void* /*unused*/) {
    Transfers& transfers = *static_cast<Transfers*>(self);
    if (what == CURL_POLL_REMOVE) {
      transfers.sockets_.erase(descriptor);
      return 0;
    }
    WatchedSocket& socket = transfers.sockets_.try_emplace(descriptor, transfers, descriptor).first->second;
    socket.wish = {.read = (what & CURL_POLL_IN) != 0, .write = (what & CURL_POLL_OUT) != 0};
    socket.watch.want(socket.wish);
    return 0;
  }

  static int on_timer_wish(CURLM* /*multi*/, long delay, void* self) {
    Timer& timer = static_cast<Transfers*>(self)->timer_;
    // The timer must fire only once: libcurl asks again if it was woken early, but never cancels a timer that
    // has fired.
    delay < 0 ? timer.stop() : timer.start(Duration{delay + 1});
    return 0;
  }

  void advance(curl_socket_t descriptor, int events) {
    int count = 0;
    curl_multi_socket_action(multi_, descriptor, events, &count);
    while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
      const auto ended = running_.extract(message->easy_handle);
      CurlTransfer& transfer = *ended.mapped();
      loop_.answer(std::move(transfer.done), transfer.outcome(message->data.result));
      curl_multi_remove_handle(multi_, ended.key());
    }
  }

  Loop& loop_;
  CURLM* multi_ = open_curl_multi();
  std::map<CURL*, std::unique_ptr<CurlTransfer>> running_;
  std::map<curl_socket_t, WatchedSocket> sockets_;
  Timer timer_{loop_, [this] { advance(CURL_SOCKET_TIMEOUT, 0); }};
};

HttpClient::HttpClient(Loop& loop) : transfers_{std::make_unique<Transfers>(loop)} {}

HttpClient::~HttpClient() = default;

void HttpClient::send(HttpCall call, Callback<Result<HttpAnswer>> done) {
  transfers_->add(std::make_unique<CurlTransfer>(std::move(call), std::move(done)));
}

}  // namespace fanlight::net
