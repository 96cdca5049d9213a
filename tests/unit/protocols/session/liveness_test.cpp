#include "protocols/session/liveness.h"

#include <gmock/gmock.h>

#include "support/manual_loop.h"

namespace fanlight::protocols {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Drives a Liveness as a connection does: it checks only at the times that the last check asked for.
struct WatchedClient {
  explicit WatchedClient(SessionPolicy chosen, Duration life = 24h) : policy{chosen}, token_life{life} {}

  void start() {
    liveness.start_heartbeats(loop.now());
    check();
  }

  void check() {
    const auto age = std::chrono::floor<Duration>(loop.now() - opened);
    const Liveness::Step step = liveness.check(policy, loop.now(), heard, token_life - age);
    if (step.due == Liveness::Due::heartbeat) beats.push_back(age);
    if (step.due == Liveness::Due::peer_silent) dropped_at = age;
    if (step.due == Liveness::Due::token_expired) expired_at = age;
    if (step.next_check != never) timer.start(std::chrono::ceil<Duration>(step.next_check - loop.now()));
  }

  void speak_after(Duration span) {
    loop.advance(span);
    heard = loop.now();
  }

  SessionPolicy policy;
  Duration token_life;
  net::ManualLoop loop;
  Instant opened = loop.now();
  Instant heard = opened;
  Liveness liveness;
  net::Timer timer{loop, [this] { check(); }};
  std::vector<Duration> beats;
  std::optional<Duration> dropped_at;
  std::optional<Duration> expired_at;
};

TEST(Liveness, WithoutLimitsASilentPeerGetsHeartbeatsAndStays) {
  WatchedClient client{{.heartbeat = 20s}};
  client.start();
  client.loop.advance(70s);
  EXPECT_THAT(client.beats, ElementsAre(20s, 40s, 60s));
  EXPECT_FALSE(client.dropped_at);
}

TEST(Liveness, AnEarlyCheckSendsNothing) {
  WatchedClient client{{.heartbeat = 20s}};
  client.start();
  client.loop.advance(20s);
  client.check();
  client.loop.advance(19s);
  client.check();
  EXPECT_THAT(client.beats, ElementsAre(20s));
}

TEST(Liveness, APeerIsDroppedAfterTheFirstHeartbeatThatItDoesNotAnswer) {
  WatchedClient client{{.heartbeat = 30s, .answer_timeout = 30s}};
  client.start();
  client.speak_after(59s);
  client.loop.advance(1h);
  EXPECT_THAT(client.beats, ElementsAre(30s, 60s));
  EXPECT_EQ(client.dropped_at, 90s);
}

TEST(Liveness, InputPutsOffAHeartbeatThatIsOnlyForSilence) {
  WatchedClient client{{.heartbeat = 25s, .beats_only_in_silence = true, .answer_timeout = 60s}};
  client.start();
  client.speak_after(20s);
  client.speak_after(26s);
  client.loop.advance(1h);
  EXPECT_THAT(client.beats, ElementsAre(45s, 71s));
  EXPECT_EQ(client.dropped_at, 131s);
}

TEST(Liveness, TheLongestSilenceEndsBetweenHeartbeats) {
  WatchedClient client{{.heartbeat = 25s, .max_silence = 30s}};
  client.start();
  client.speak_after(10s);
  client.loop.advance(1h);
  EXPECT_EQ(client.dropped_at, 40s);
}

TEST(Liveness, SilenceThatIsJudgedAtHeartbeatsLastsUntilTheNextOne) {
  WatchedClient client{{.heartbeat = 5s, .max_silence_at_heartbeat = 15s}};
  client.start();
  client.loop.advance(1h);
  EXPECT_THAT(client.beats, ElementsAre(5s, 10s, 15s));
  EXPECT_EQ(client.dropped_at, 20s);
}

TEST(Liveness, ATokenEndsOnTimeAfterItsLeeway) {
  WatchedClient client{{.heartbeat = 25s, .token_leeway = 5s}, 28s};
  client.start();
  client.loop.advance(1h);
  EXPECT_THAT(client.beats, ElementsAre(25s));
  EXPECT_EQ(client.expired_at, 33s);
}

TEST(Liveness, AJumpOfTheCalendarIsNoticedWithinAHeartbeat) {
  WatchedClient client{{.heartbeat = 25s}};
  client.start();
  client.token_life = 1s;
  client.loop.advance(1h);
  EXPECT_EQ(client.expired_at, 25s);
}

TEST(Liveness, BeforeTheStartOnlyTheTokenCounts) {
  WatchedClient client{{.heartbeat = 10s, .max_silence = 15s}, 45s};
  client.check();
  client.loop.advance(1h);
  EXPECT_THAT(client.beats, IsEmpty());
  EXPECT_FALSE(client.dropped_at);
  EXPECT_EQ(client.expired_at, 45s);
}

}  // namespace
}  // namespace fanlight::protocols
