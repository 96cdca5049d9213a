#include <algorithm>

#include <fmt/format.h>

#include "load/http.h"
#include "load/loads.h"
#include "load/messages.h"
#include "load/meter.h"
#include "load/subscribers.h"

namespace fanlight::load {
namespace {

Figures measure_requests(const Run& run, Poller& poller, Requester& requester) {
  Figures figures = measure(run, poller, [&] { return requester.refill(); });
  requester.finish();
  return figures;
}

// Requests on different connections have no order, so all carry the same data.
std::string posted_message(std::string_view channel_key, size_t payload) {
  return fmt::format(R"({{"{}":"{}","from":"{}","data":{}}})", channel_key, channel_name(0), publisher_user,
                     numbered_data(0, payload));
}

Figures measure_publishes(const Run& run, size_t connections, size_t payload, size_t batch,
                          const std::string& request) {
  Poller poller;
  Subscribers subscribers{run, poller, Audience{},
                          [&](std::uint64_t /*seq*/) { return numbered_data(0, payload); }};
  Requester requester{run, poller, connections, {request}};
  Figures figures = measure_requests(run, poller, requester);
  subscribers.finish(requester.sent() * batch);
  figures["rate"] *= static_cast<double>(batch);
  return figures;
}

constexpr std::string_view json_header = "Content-Type: application/json\r\n";

}  // namespace

Figures run_post(const Run& run, size_t connections, size_t payload) {
  return measure_publishes(
      run, connections, payload, 1,
      http_request(run, "POST", "/flashlin/realweb/publish", json_header, posted_message("ch", payload)));
}

Figures run_api(const Run& run, size_t connections, size_t payload, size_t batch) {
  std::string body = posted_message("channel", payload);
  if (batch > 1) body = fmt::format(R"({{"messages":[{}]}})", fmt::join(std::vector(batch, body), ","));
  const std::string headers = fmt::format("{}Authorization: Bearer {}\r\n", json_header, run.secret);
  return measure_publishes(run, connections, payload, batch,
                           http_request(run, "POST", "/api/publish", headers, body));
}

Figures run_get(const Run& run, size_t connections, const std::vector<std::string>& paths,
                const std::vector<std::string>& tokens, const std::string& method, const std::string& body) {
  std::vector<std::string> requests(std::max(paths.size(), tokens.size()));
  for (size_t index = 0; index < requests.size(); ++index) {
    const std::string authorization =
        tokens.empty() ? "" : fmt::format("Authorization: Bearer {}\r\n", tokens[index % tokens.size()]);
    requests[index] = http_request(run, method, paths[index % paths.size()], authorization, body);
  }

  Poller poller{Poller::Idling::sleep};
  Requester requester{run, poller, connections, std::move(requests)};
  return measure_requests(run, poller, requester);
}

}  // namespace fanlight::load
