#include "drivers/postgres/connections/link.h"

#include <libpq-fe.h>

#include "base/monitoring/metrics.h"

namespace fanlight::postgres {
namespace {

// The server counts a closed connection until its backend has ended.
constexpr Duration time_for_backend_to_end = 50ms;

const Counter dials_total{"fanlight_database_dials_total", "Attempts to open a connection to PostgreSQL."};

}  // namespace

Link::Link(net::Loop& loop, std::shared_ptr<Connections> connections, Purpose purpose, Callbacks callbacks)
    : loop_{loop},
      connections_{std::move(connections)},
      mode_{purpose == Purpose::stream ? Mode::replication : Mode::sql},
      callbacks_{std::move(callbacks)},
      seat_{loop, connections_, purpose, [this] { on_call(); }} {}

void Link::on_call() {
  if (auto grant = seat_.take_grant()) return opening_.spawn(take_up(std::move(*grant)));
  if (!is_open()) return;
  if (const auto doubt = seat_.take_doubt(); doubt && wire_->heard_at() < *doubt)
    return wire_->fail_for_silence();
  if (callbacks_.on_call) callbacks_.on_call();
}

Async<> Link::take_up(Connections::Grant grant) {
  if (grant.failure) co_return callbacks_.on_failure(std::move(*grant.failure));
  if (grant.connection && mode_ == Mode::replication) {
    grant.connection.reset();
    co_await loop_.sleep(time_for_backend_to_end);
  }
  if (!grant.connection) {
    const Result<Address> address = connections_->address();
    const size_t settings_version = connections_->settings_version();
    Result<std::unique_ptr<Connection>, DialFailure> dialled;
    if (address) {
      dials_total.add();
      dialled = co_await dial(loop_, *address, mode_, connections_->pooling());
    } else {
      dialled = fail_with(DialFailure{address.error()});
    }
    if (!dialled) {
      if (!seat_.waits_after(dialled.error())) callbacks_.on_failure({.message = dialled.error().message});
      co_return;
    }
    grant.connection = std::move(*dialled);
    grant.connection->settings_version = settings_version;
    const pg_conn* native = grant.connection->native.get();
    connections_->note_host(PQhost(native), PQport(native));
    seat_.note_dialled(grant.connection->pooling);
  }
  connection_ = std::move(grant.connection);
  const auto on_failure = [this](DatabaseError error) {
    seat_.note_lost(wire_->cause() == Wire::Cause::silence, connection_->backend);
    callbacks_.on_failure(std::move(error));
  };
  wire_.emplace(loop_, std::move(connection_->native),
                Wire::Callbacks{.on_input = std::move(callbacks_.on_input), .on_failure = on_failure});
  if (is_open()) callbacks_.on_open();
}

void Link::give_back() {
  connection_->native = wire_->detach();
  if (is_outdated()) connection_.reset();
  seat_.give_back(std::move(connection_));
}

}  // namespace fanlight::postgres
