#include "live/database.h"

#include <atomic>

#include "base/log.h"
#include "live/engine.h"
#include "live/requests.h"
#include "live/rule_lane.h"
#include "live/write_lane.h"
#include "net/loop_thread.h"

namespace fanlight {

class Database::Parts {
 public:
  explicit Parts(const Config& config)
      : schemas{loop,
                config,
                {.on_schema = std::bind_front(&Parts::on_schema, this),
                 .on_outage = std::bind_front(&Parts::on_outage, this)}},
        requests{loop, config.database, schemas},
        rules{loop, config.database, schemas, requests},
        live{loop, config, schemas},
        writes{loop,
               config.database,
               schemas,
               requests,
               {.asks_for_tables = [this] { return live.misses_changes(); },
                .on_written = std::bind_front(&Parts::on_written, this)}} {}

  LoopThread thread;
  Loop& loop = thread.loop();
  SchemaWatch schemas;
  Requests requests;
  RuleLane rules;
  LiveEngine live;
  WriteLane writes;
  Callback<const std::vector<Oid>&> tell_other_nodes;
  std::atomic<bool> is_reachable = false;

 private:
  void on_schema(const SchemaPtr& schema) {
    requests.use(schema);
    live.use(schema);
  }

  void on_written(const std::vector<Oid>& tables) {
    live.note_written(tables);
    if (tell_other_nodes) tell_other_nodes(tables);
  }

  void on_outage(const std::string& reason) {
    if (reason.empty()) {
      log::info("the database is reachable");
    } else {
      log::error("the database cannot be reached: {}", reason);
    }
    requests.note_reachable(reason.empty());
    live.note_reachable(reason.empty());
    is_reachable = reason.empty();
  }
};

Database::Database(const Config& config) : parts_{std::make_unique<Parts>(config)} {}

Database::~Database() = default;

void Database::start() { parts_->thread.start(); }

void Database::stop() { parts_->thread.stop(); }

void Database::read(IdentityPtr identity, QueryRequest request, Callback<PageResult> done) {
  parts_->loop.post(
      [this, job = Requests::Job{std::move(identity), std::move(request), std::move(done)}]() mutable {
        parts_->requests.serve(std::move(job));
      });
}

void Database::write(IdentityPtr identity, WriteRequest request, Callback<WriteResult> done) {
  auto job = std::make_unique<WriteLane::Job>(std::move(identity), std::move(request), std::move(done));
  parts_->loop.post([this, job = std::move(job)]() mutable { parts_->writes.serve(std::move(job)); });
}

void Database::check_rule(Check check, Loop& caller, Callback<Grant> done) {
  RuleLane::Job job{std::move(check), [&caller, done = std::move(done)](Grant grant) mutable {
                      caller.answer(std::move(done), grant);
                    }};
  parts_->loop.post([this, job = std::move(job)]() mutable { parts_->rules.serve(std::move(job)); });
}

void Database::reload(Config config, Task done) {
  parts_->loop.post([this, config = std::move(config), done = std::move(done)]() mutable {
    parts_->schemas.reload(std::move(config), std::move(done));
  });
}

void Database::note_written(std::vector<Oid> tables) {
  parts_->loop.post([this, tables = std::move(tables)] { parts_->live.note_written(tables); });
}

void Database::note_unknown_writes() {
  parts_->loop.post([this] { parts_->live.note_unknown_writes(); });
}

void Database::on_own_write(Callback<const std::vector<Oid>&> tell) {
  parts_->tell_other_nodes = std::move(tell);
}

void Database::join(SubscriberPtr subscriber) {
  parts_->loop.post([this, subscriber = std::move(subscriber)] { parts_->live.join(subscriber); });
}

void Database::leave(SubscriberPtr subscriber, Task done) {
  parts_->loop.post([this, subscriber = std::move(subscriber), done = std::move(done)]() mutable {
    parts_->live.leave(subscriber);
    done();
  });
}

void Database::report_costs(Callback<std::string> done) {
  parts_->loop.post([this, done = std::move(done)]() mutable { done(parts_->live.costs_json()); });
}

bool Database::is_reachable() const { return parts_->is_reachable; }

Installation Database::installation() const { return parts_->live.installation(); }

}  // namespace fanlight
