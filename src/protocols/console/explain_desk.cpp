#include "protocols/console/explain_desk.h"

#include "base/json_writer.h"
#include "data/explain/explain.h"
#include "data/explain/explain_output.h"

namespace fanlight::protocols::console {

void ExplainDesk::serve(const Form& form, const net::HttpReply& reply) {
  const auto claims = form.object_text("claims");
  const auto query = form.object_text("query");
  if (!claims || !query) return reply.send(net::HttpResponse::text(400, (claims ? query : claims).error()));
  if (std::exchange(is_busy_, true))
    return reply.send(net::HttpResponse::text(503, "another query is being explained; try again"));
  const data::ExplainRequest request{form.text("path"), form.text("user"), form.list("roles"), *claims,
                                     *query};
  thread_ = std::jthread{[this, request, reply, config = services_.config] {
    services_.loop().post([this, reply, text = data::explain(config, request).map(data::explanation_text)] {
      is_busy_ = false;
      reply.send(text ? net::HttpResponse::json(200, json_object("text", *text))
                      : net::HttpResponse::text(400, text.error()));
    });
  }};
}

}  // namespace fanlight::protocols::console
