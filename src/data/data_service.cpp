#include "data/data_service.h"

#include "base/monitoring/log.h"
#include "data/live/engine.h"
#include "data/read/read_executor.h"
#include "data/read/rule_lane.h"
#include "data/write/write_lane.h"

namespace fanlight::data {

// Everything that belongs to the data thread.
class DataService::Parts {
 public:
  Parts(net::Loop& loop, const config::Config& config)
      : schemas{loop,
                config,
                {.on_schema = std::bind_front(&Parts::on_schema, this),
                 .on_outage = std::bind_front(&Parts::on_outage, this)}},
        reads{loop, config.database, schemas},
        rules{loop, config.database, schemas},
        live{loop, config, schemas},
        writes{loop,
               config.database,
               schemas,
               reads,
               {.asks_for_tables = [this] { return live.misses_changes(); },
                .on_written = std::bind_front(&Parts::on_written, this)}} {}

  void read(ReadExecutor::Job job, Callback<ReadExecutor::Outcome> done) {
    scope_.spawn(reads.read(std::move(job)), std::move(done));
  }
  void write(WriteLane::Job job, CommitWatch watch, Callback<WriteResult> done) {
    if (watch.group) {
      job.before_commit = std::bind_front(&LiveEngine::expect_commit, &live, watch.group, watch.ticket);
      done = [this, watch = std::move(watch), answer = std::move(done)](WriteResult result) mutable {
        live.finish_write(watch.group, watch.ticket, result.has_value());
        answer(std::move(result));
      };
    }
    scope_.spawn(writes.write(std::move(job)), std::move(done));
  }
  void check_rule(Check check, Callback<identity::Grant> done) {
    scope_.spawn(rules.check(std::move(check)), std::move(done));
  }

  SchemaWatch schemas;
  ReadExecutor reads;
  RuleLane rules;
  LiveEngine live;
  WriteLane writes;
  Callback<const std::vector<postgres::Oid>&> tell_other_nodes;

 private:
  void on_schema(const SchemaPtr& schema) {
    reads.pool().forget_statements();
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
    live.note_reachable(reason.empty());
  }

  Scope scope_;
};

DataService::DataService(const config::Config& config)
    : connections_{postgres::Connections::of(config.database.unpooled_url())},
      parts_{std::make_unique<net::Service<Parts>>(thread_.loop(), config)} {}

DataService::~DataService() = default;

void DataService::read(identity::IdentityPtr identity, QueryRequest request, net::Loop& caller,
                       Callback<ReadExecutor::Outcome> done) {
  parts_->ask(caller, std::move(done), &Parts::read,
              parts_->part().reads.prepare(std::move(identity), std::move(request)));
}

void DataService::write(identity::IdentityPtr identity, WriteRequest request, CommitWatch watch,
                        net::Loop& caller, Callback<WriteResult> done) {
  auto job = parts_->part().writes.prepare(std::move(identity), std::move(request));
  if (!job) return caller.answer(std::move(done), fail_with(std::move(job.error())));
  parts_->ask(caller, std::move(done), &Parts::write, std::move(*job), std::move(watch));
}

void DataService::await_commit(CommitWatch watch, std::optional<std::uint32_t> transaction) {
  parts_->tell([watch = std::move(watch), transaction](Parts& parts) {
    parts.live.await_commit(watch.group, watch.ticket, transaction);
  });
}

void DataService::check_rule(Check check, net::Loop& caller, Callback<identity::Grant> done) {
  parts_->ask(caller, std::move(done), &Parts::check_rule, std::move(check));
}

void DataService::reload(config::Config config, Task done) {
  parts_->tell([config = std::move(config), done = std::move(done)](Parts& parts) mutable {
    parts.schemas.reload(std::move(config), std::move(done));
  });
}

void DataService::note_written(std::vector<postgres::Oid> tables) {
  parts_->tell([tables = std::move(tables)](Parts& parts) { parts.live.note_written(tables); });
}

void DataService::note_unknown_writes() {
  parts_->tell([](Parts& parts) { parts.live.note_unknown_writes(); });
}

void DataService::on_own_write(Callback<const std::vector<postgres::Oid>&> tell) {
  parts_->part().tell_other_nodes = std::move(tell);
}

void DataService::join(SubscriberPtr subscriber) {
  parts_->tell([subscriber = std::move(subscriber)](Parts& parts) { parts.live.subscribe(subscriber); });
}

void DataService::renew(SubscriberPtr subscriber, identity::IdentityPtr identity) {
  parts_->tell([subscriber = std::move(subscriber), identity = std::move(identity)](Parts& parts) {
    parts.live.renew(subscriber, identity);
  });
}

void DataService::leave(SubscriberPtr subscriber, net::Loop& caller, Task done) {
  parts_->tell([subscriber = std::move(subscriber), &caller, done = std::move(done)](Parts& parts) mutable {
    parts.live.unsubscribe(subscriber);
    if (done) caller.post(std::move(done));
  });
}

void DataService::report_costs(Callback<std::string> done) {
  parts_->tell([done = std::move(done)](Parts& parts) mutable { done(parts.live.costs_json()); });
}

void DataService::report_subscribed_query(std::string id, std::string uid, Callback<std::string> done) {
  parts_->tell([id = std::move(id), uid = std::move(uid), done = std::move(done)](Parts& parts) mutable {
    done(parts.live.subscribed_query_json(id, uid));
  });
}

bool DataService::is_reachable() const {
  return parts_->part().schemas.is_reachable() && !connections_->is_down();
}

Installation DataService::installation() const { return parts_->part().live.installation(); }

}  // namespace fanlight::data
