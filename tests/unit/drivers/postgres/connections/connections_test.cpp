#include <list>

#include <gtest/gtest.h>

#include "drivers/postgres/connections/connections.h"
#include "support/manual_loop.h"

namespace fanlight::postgres {
namespace {

using Duty = Connections::Duty;
using Tie = Connections::Tie;

// A server that takes `limit` connections, of which `others` are the application's.
struct PretendServer {
  net::ManualLoop loop;
  std::shared_ptr<Connections> connections = std::make_shared<Connections>("postgres://db/app");
  size_t limit = 100;
  size_t others = 0;
  size_t open = 0;
  size_t dials = 0;
};

// Does what a session does with its seat. It is busy from when it has a connection until finish().
class PretendSession {
 public:
  PretendSession(PretendServer& server, Purpose purpose)
      : server_{server}, seat_{server.loop, server.connections, purpose, [this] { on_call(); }} {}

  void finish(Tie tie = Tie::none) {
    tie_ = tie;
    fulfil(seat_.rest(tie));
    server_.loop.settle();
  }

  bool is_open = false;
  bool has_failed = false;
  bool is_silent = false;

 private:
  void on_call() {
    if (auto grant = seat_.take_grant()) return take_up(std::move(*grant));
    if (!is_open) return;
    seat_.take_doubt() ? lose() : fulfil(seat_.duty());
  }

  void take_up(Connections::Grant grant) {
    has_failed = grant.failure.has_value();
    if (has_failed) return;
    if (!grant.connection) {
      ++server_.dials;
      if (server_.open + server_.others >= server_.limit) {
        has_failed = !seat_.waits_after({"too many", true});
        return;
      }
      seat_.note_dialled(Pooling::none);
    }
    ++server_.open;
    is_open = true;
    if (seat_.owes_census()) count();
    seat_.work();
  }

  void count() {
    const Census census{"limit", server_.limit, server_.limit - server_.others - server_.open};
    server_.connections->note_census(census, server_.loop.now());
  }

  void fulfil(Duty duty) {
    if (duty == Duty::give_back) {
      close();
      seat_.give_back(std::make_unique<Connection>());
    } else if (duty == Duty::ping && is_silent) {
      seat_.work();
      ping_timer_.start(3s);
    } else if (duty != Duty::none) {
      if (duty == Duty::census) count();
      seat_.work();
      fulfil(seat_.rest(tie_));
    }
  }

  void close() {
    is_open = false;
    --server_.open;
  }

  void lose() {
    if (!is_open) return;
    close();
    seat_.note_lost(true, "backend");
  }

  PretendServer& server_;
  Tie tie_ = Tie::none;
  Connections::Seat seat_;
  net::Timer ping_timer_{server_.loop, [this] { lose(); }};
};

class SharedConnections : public testing::Test {
 protected:
  PretendSession& start(Purpose purpose, size_t count = 1) {
    for (size_t started = 0; started < count; ++started) {
      sessions_.emplace_back(server_, purpose);
      server_.loop.settle();
    }
    return sessions_.back();
  }

  PretendServer& server() { return server_; }
  std::list<PretendSession>& sessions() { return sessions_; }

 private:
  PretendServer server_;
  std::list<PretendSession> sessions_;
};

TEST(Census, LeavesAThirdOrTenButNeverLessThanANodeNeeds) {
  const auto share = [](size_t limit, size_t others) {
    return Census{"", limit, limit - others - 1}.share(1);
  };
  EXPECT_EQ(share(8, 0), 8);
  EXPECT_EQ(share(15, 0), 10);
  EXPECT_EQ(share(20, 0), 14);
  EXPECT_EQ(share(20, 10), 8);
  EXPECT_EQ(share(100, 70), 20);
}

TEST_F(SharedConnections, ClientsLeaveOneForUpkeepAndTheLastForTheApplication) {
  server().limit = 15;
  start(Purpose::requests, 20);
  EXPECT_EQ(server().open, 9);
  EXPECT_TRUE(start(Purpose::upkeep).is_open);
  EXPECT_EQ(server().open, 10);
}

TEST_F(SharedConnections, AConnectionGoesToUpkeepAndThenToThePurposeWithFewest) {
  server().limit = 8;
  start(Purpose::requests, 7);
  start(Purpose::upkeep);
  const PretendSession& request = start(Purpose::requests);
  const PretendSession& probe = start(Purpose::probes);
  const PretendSession& upkeep = start(Purpose::upkeep);
  auto running = sessions().begin();
  running++->finish();
  EXPECT_TRUE(upkeep.is_open && !probe.is_open);
  running++->finish();
  EXPECT_TRUE(probe.is_open && !request.is_open);
  running->finish();
  EXPECT_TRUE(request.is_open);
  EXPECT_EQ(server().dials, 8);
}

TEST_F(SharedConnections, SomeAreGivenBackWhenTheApplicationNeedsMore) {
  server().limit = 30;
  start(Purpose::requests, 15);
  server().others = 10;
  server().loop.advance(2s);
  for (PretendSession& session : sessions()) session.finish();
  EXPECT_EQ(server().open, 10);
}

TEST_F(SharedConnections, AfterARefusalWorkWaitsAndDialsAreRare) {
  start(Purpose::requests, 3);
  server().others = 97;
  const PretendSession& last = start(Purpose::requests, 10);
  server().loop.advance(4s);
  EXPECT_FALSE(last.is_open || last.has_failed);
  EXPECT_LE(server().dials, 3 + 3);
  server().others = 0;
  server().loop.advance(3s);
  EXPECT_TRUE(last.is_open);
}

TEST_F(SharedConnections, ARefusalOfTheOnlyOneIsAnOutage) {
  server().others = 100;
  EXPECT_TRUE(start(Purpose::upkeep).has_failed);
  EXPECT_TRUE(server().connections->is_down());
  server().others = 0;
  start(Purpose::upkeep);
  EXPECT_FALSE(server().connections->is_down());
}

TEST_F(SharedConnections, IdleOnesAreHandedOnOrClosedUnlessTheyAreTied) {
  start(Purpose::requests, 5);
  for (PretendSession& session : sessions()) session.finish();
  start(Purpose::upkeep).finish(Tie::session);
  start(Purpose::upkeep).finish(Tie::transaction);
  server().loop.advance(2s);
  start(Purpose::rules).finish();
  EXPECT_EQ(server().dials, 7);
  server().loop.advance(2min);
  EXPECT_EQ(server().open, 3);
}

TEST_F(SharedConnections, WhatTheNextChangeNeedsStaysWarmWhileThereIsRoom) {
  start(Purpose::rounds, 2);
  start(Purpose::probes, 3);
  for (PretendSession& session : sessions()) session.finish();
  server().loop.advance(30s);
  EXPECT_EQ(server().open, 3);
  start(Purpose::upkeep).finish();
  EXPECT_EQ(server().open, 4);
  server().loop.advance(1min);
  EXPECT_EQ(server().open, 1);
}

TEST_F(SharedConnections, SlowWorkIsGivenUpOnlyIfPingsGoUnansweredToo) {
  start(Purpose::upkeep).finish(Tie::session);
  start(Purpose::requests, 3);
  server().loop.advance(1min);
  EXPECT_EQ(server().open, 4);
  sessions().front().is_silent = true;
  server().loop.advance(5s);
  EXPECT_EQ(server().open, 0);
  EXPECT_EQ(server().connections->take_lost_backends().size(), 4);
}

TEST_F(SharedConnections, AnOldConnectionThatAnswersSavesSlowWork) {
  start(Purpose::upkeep).finish(Tie::session);
  start(Purpose::upkeep).finish(Tie::session);
  sessions().back().is_silent = true;
  const PretendSession& slow = start(Purpose::requests);
  server().loop.advance(10s);
  EXPECT_TRUE(slow.is_open);
  EXPECT_EQ(server().open, 2);
}

TEST_F(SharedConnections, ANewConnectionThatAnswersDoesNot) {
  start(Purpose::upkeep).finish(Tie::session);
  sessions().back().is_silent = true;
  const PretendSession& stuck = start(Purpose::requests);
  server().loop.advance(1s);
  start(Purpose::upkeep).finish(Tie::session);
  server().loop.advance(5s);
  EXPECT_FALSE(stuck.is_open);
  EXPECT_TRUE(sessions().back().is_open);
}

}  // namespace
}  // namespace fanlight::postgres
