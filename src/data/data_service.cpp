#include "data/data_service.h"

#include <atomic>

#include "base/log.h"
#include "data/live/engine.h"
#include "data/read/read_executor.h"
#include "data/read/rule_lane.h"
#include "data/write/write_lane.h"
#include "net/service.h"

namespace fanlight::data {

class DataService::Parts {
 public:
  explicit Parts(const config::Config& config)
      : schemas{loop,
                config,
                {.on_schema = std::bind_front(&Parts::on_schema, this),
                 .on_outage = std::bind_front(&Parts::on_outage, this)}},
        executor{loop, config.database, schemas},
        rules{loop, config.database, schemas, executor},
        live{loop, config, schemas},
        writes{loop,
               config.database,
               schemas,
               executor,
               {.asks_for_tables = [this] { return live.misses_changes(); },
                .on_written = std::bind_front(&Parts::on_written, this)}} {}

  net::LoopThread thread;
  net::Loop& loop = thread.loop();
  SchemaWatch schemas;
  ReadExecutor executor;
  RuleLane rules;
  LiveEngine live;
  WriteLane writes;
  Callback<const std::vector<postgres::Oid>&> tell_other_nodes;
  std::atomic<bool> is_reachable = false;

 private:
  void on_schema(const SchemaPtr& schema) {
    executor.use(schema);
    live.use(schema);
  }

  void on_written(const std::vector<postgres::Oid>& tables) {
    live.note_written(tables);
    if (tell_other_nodes) tell_other_nodes(tables);
  }

  void on_outage(const std::string& reason) {
    if (reason.empty()) {
      log::info("the database is reachable");
    } else {
      log::error("the database cannot be reached: {}", reason);
    }
    executor.note_reachable(reason.empty());
    live.note_reachable(reason.empty());
    is_reachable = reason.empty();
  }
};

DataService::DataService(const config::Config& config) : parts_{std::make_unique<Parts>(config)} {}

DataService::~DataService() = default;

void DataService::start() { parts_->thread.start(); }

void DataService::stop() { parts_->thread.stop(); }

void DataService::read(identity::IdentityPtr identity, QueryRequest request, Callback<PageResult> done) {
  parts_->loop.post(
      [this, job = ReadExecutor::Job{std::move(identity), std::move(request), std::move(done)}]() mutable {
        parts_->executor.serve(std::move(job));
      });
}

void DataService::write(identity::IdentityPtr identity, WriteRequest request, Callback<WriteResult> done) {
  auto job = std::make_unique<WriteLane::Job>(std::move(identity), std::move(request), std::move(done));
  parts_->loop.post([this, job = std::move(job)]() mutable { parts_->writes.serve(std::move(job)); });
}

void DataService::check_rule(Check check, net::Loop& caller, Callback<identity::Grant> done) {
  RuleLane::Job job{std::move(check), [&caller, done = std::move(done)](identity::Grant grant) mutable {
                      caller.answer(std::move(done), grant);
                    }};
  parts_->loop.post([this, job = std::move(job)]() mutable { parts_->rules.serve(std::move(job)); });
}

void DataService::reload(config::Config config, Task done) {
  parts_->loop.post([this, config = std::move(config), done = std::move(done)]() mutable {
    parts_->schemas.reload(std::move(config), std::move(done));
  });
}

void DataService::note_written(std::vector<postgres::Oid> tables) {
  parts_->loop.post([this, tables = std::move(tables)] { parts_->live.note_written(tables); });
}

void DataService::note_unknown_writes() {
  parts_->loop.post([this] { parts_->live.note_unknown_writes(); });
}

void DataService::on_own_write(Callback<const std::vector<postgres::Oid>&> tell) {
  parts_->tell_other_nodes = std::move(tell);
}

void DataService::join(SubscriberPtr subscriber) {
  parts_->loop.post([this, subscriber = std::move(subscriber)] { parts_->live.join(subscriber); });
}

void DataService::leave(SubscriberPtr subscriber, Task done) {
  parts_->loop.post([this, subscriber = std::move(subscriber), done = std::move(done)]() mutable {
    parts_->live.leave(subscriber);
    done();
  });
}

void DataService::report_costs(Callback<std::string> done) {
  parts_->loop.post([this, done = std::move(done)]() mutable { done(parts_->live.costs_json()); });
}

bool DataService::is_reachable() const { return parts_->is_reachable; }

Installation DataService::installation() const { return parts_->live.installation(); }

}  // namespace fanlight::data
