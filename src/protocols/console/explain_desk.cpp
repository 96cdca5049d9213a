#include "protocols/console/explain_desk.h"

#include "base/json/json_writer.h"
#include "data/explain/explain_output.h"

namespace fanlight::protocols::console {

bool ExplainDesk::Job::is_for_subscriber() const {
  return live && live->identity.uid == request.user && request.roles.empty() && request.claims == "{}";
}

net::HttpResponse ExplainDesk::Job::run(const config::Config& config) const {
  const auto query = live ? std::optional{live->request} : std::nullopt;
  const auto explanation =
      is_for_subscriber() ? data::explain_subscription(config, *live) : data::explain(config, request, query);
  if (!explanation) return net::HttpResponse::text(400, explanation.error());
  return net::HttpResponse::json(200, json_object("text", data::explanation_text(*explanation), "query",
                                                  query ? data::query_text(*query) : request.query,
                                                  "is_subscriber", is_for_subscriber()));
}

void ExplainDesk::serve(const Form& form, const net::HttpReply& reply) {
  const auto claims = form.object_text("claims");
  const auto query = form.object_text("query");
  if (!claims || !query) return reply.send(net::HttpResponse::text(400, (claims ? query : claims).error()));
  Job job{{form.text("path"), form.text("user"), form.list("roles"), *claims, *query}};
  const std::string id = form.text("live");
  if (id.empty()) return start(std::move(job), reply);
  gather_reports(services_, reports_, json_object("about", "subscriber", "id", id, "user", form.text("user")),
                 [this, job = std::move(job), reply](const cluster::Replies& subscribers) mutable {
                   start_for_live_query(std::move(job), reply, subscribers);
                 });
}

void ExplainDesk::start_for_live_query(Job job, const net::HttpReply& reply,
                                       const cluster::Replies& subscribers) {
  bool has_found_user = false;
  for (const std::string& text : subscribers.values) {
    const Json subscriber = Json::trusted(text);
    if (has_found_user || !subscriber.has_value()) continue;
    job.live = data::SubscribedQuery::from_json(subscriber);
    has_found_user = job.live->identity.uid == job.request.user;
  }
  if (!has_found_user && !subscribers.is_complete)
    return reply.send(net::HttpResponse::text(503, node_did_not_answer));
  if (!job.live) return reply.send(net::HttpResponse::text(404, "nobody subscribes to this query any more"));
  start(std::move(job), reply);
}

void ExplainDesk::start(Job job, const net::HttpReply& reply) {
  if (std::exchange(is_busy_, true))
    return reply.send(net::HttpResponse::text(503, "another query is being explained; try again"));
  thread_ = std::jthread{[this, job = std::move(job), reply, config = services_.config] {
    services_.loop().post([this, reply, response = job.run(config)]() mutable {
      is_busy_ = false;
      reply.send(std::move(response));
    });
  }};
}

}  // namespace fanlight::protocols::console
