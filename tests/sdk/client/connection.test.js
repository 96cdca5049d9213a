import { expect, onTestFinished, test, vi } from "vitest";
import WebSocket from "ws";
import { createSignIn } from "../../../sdk/client/sign-in.ts";
import { createRebaseClient } from "../../../sdk/index.ts";
import { sign, unixNow } from "../../support/tokens.js";
import { clientOf, hear, relayTo, serveChannels, until, useFakeTimers, watch } from "./stage.js";

const outcome = (promise) =>
  promise.then(
    () => "done",
    (error) => error.code,
  );

// A joined channel behind a relay, on a clock that only the test moves.
async function joinedOnFakeClock(options, settings) {
  const hub = await serveChannels(settings);
  const relay = await relayTo(hub.server);
  useFakeTimers();
  const client = clientOf(relay, options);
  const room = client.realtime.channel("room");
  const seen = hear(room);
  await room.join();
  return { hub, relay, client, room, seen };
}

test("an outage is reported once after 14 s, and the client dials on until it ends", async () => {
  const { hub, relay, client, room, seen } = await joinedOnFakeClock();
  const events = [];
  for (const name of ["connect", "disconnect", "reconnect"]) client.ws.on(name, () => events.push(name));
  client.ws.onConnectionLost(({ code }) => events.push(code));
  relay.goDown();
  await until(() => client.ws.state === "reconnecting");
  const list = watch(client.data.notes);

  await vi.advanceTimersByTimeAsync(13_999);
  expect([client.ws.state, seen.codes()]).toEqual(["reconnecting", []]);
  await vi.advanceTimersByTimeAsync(200_000);
  expect([client.ws.state, seen.codes(), list.codes()]).toEqual([
    "disconnected",
    ["CONNECTION_LOST"],
    ["CONNECTION_LOST"],
  ]);

  const [lateList, lateRoom] = [watch(client.data.tags), hear(client.realtime.channel("late"))];
  expect(await outcome(room.join())).toBe("CONNECTION_LOST");
  for (const each of [lateList, lateRoom, seen]) expect(each.codes()).toEqual(["CONNECTION_LOST"]);

  await hub.publish("room", "missed");
  relay.target = hub.server.port;
  await client.skipBackoffUntil(() => seen.results.length);
  expect(events).toEqual(["disconnect", "CONNECTION_LOST", "connect", "reconnect"]);
  expect(client.states).toEqual(["connecting", "connected", "reconnecting", "disconnected", "connected"]);
  client.close();
  expect(client.ws.state).toBe("closed");
  await until(() => vi.getTimerCount() === 0); // `ws` has one of its own until its socket is gone
});

test("a refused token is reported as that and never as an outage, before and after a real one", async () => {
  let token = sign({ sub: "u1" });
  const { hub, relay, client, seen } = await joinedOnFakeClock({ token: () => token });
  const losses = [];
  client.ws.onConnectionLost(({ code }) => losses.push(code));
  async function toldToNewcomer(name) {
    const late = hear(client.realtime.channel(name));
    await until(() => late.errors.length);
    return late.codes();
  }
  token = sign({ sub: "u1" }, "another-secret-0123456789abcdefghij");
  relay.cut();
  await client.skipBackoffUntil(() => client.ws.state === "disconnected");
  expect([seen.codes(), losses]).toEqual([["INVALID_TOKEN"], []]);
  expect(await toldToNewcomer("first")).toEqual(["INVALID_TOKEN"]);

  relay.goDown();
  await client.skipBackoffUntil(() => losses.length);
  relay.target = hub.server.port;
  await client.skipBackoffUntil(() => seen.errors.length === 3);
  expect(seen.codes()).toEqual(["INVALID_TOKEN", "CONNECTION_LOST", "INVALID_TOKEN"]);
  expect(await toldToNewcomer("second")).toEqual(["INVALID_TOKEN"]);

  client.setToken(sign({ sub: "u1" }));
  await client.realtime.channel("third").join();
  expect(losses).toEqual(["CONNECTION_LOST"]);
});

test.for([
  [0, [250, 250, 250, 250, 250, 250]],
  [1, [2000, 4000, 8000, 16_000, 30_000, 30_000]],
])(
  "with the random number %d the waits are %j; unneeded, it stops after five failures",
  async ([random, waits], { onTestFinished }) => {
    const relay = await relayTo({ port: null });
    useFakeTimers();
    const chance = vi.spyOn(Math, "random").mockReturnValue(random);
    onTestFinished(() => chance.mockRestore());
    const dials = [];
    let failures = 0;
    class TimedSocket extends WebSocket {
      constructor(url) {
        super(url);
        dials.push(performance.now());
        this.on("close", () => failures++);
      }
    }
    async function runThrough(count) {
      await until(() => failures === dials.length && failures);
      while (dials.length < count) {
        await vi.advanceTimersToNextTimerAsync();
        await vi.advanceTimersByTimeAsync(0);
        await until(() => failures === dials.length);
      }
    }

    const needed = clientOf(relay, { WebSocket: TimedSocket });
    hear(needed.realtime.channel("room"));
    await runThrough(7);
    expect(dials.slice(1).map((time, index) => time - dials[index])).toEqual(waits);
    needed.close();

    dials.length = failures = 0;
    const unneeded = clientOf(relay, { WebSocket: TimedSocket });
    watch(unneeded.data.notes).stop();
    await runThrough(5);
    expect([unneeded.ws.state, vi.getTimerCount()]).toEqual(["idle", 0]);
  },
);

test("a silent link is dropped 10 s after its heartbeat's ping", async () => {
  const { relay, client } = await joinedOnFakeClock();
  await until(() => client.received("presence_state").length);
  relay.links[0].silence();
  const list = watch(client.data.notes);
  await vi.advanceTimersByTimeAsync(39_999);
  expect([client.ws.state, list.codes()]).toEqual(["connected", ["SUBSCRIPTION_TIMEOUT"]]);
  await vi.advanceTimersByTimeAsync(1);
  expect(client.ws.state).toBe("reconnecting");
});

test.for(["online", "offline"])("the browser's %s event has the link checked", async (type) => {
  const browser = new EventTarget();
  vi.stubGlobal("addEventListener", browser.addEventListener.bind(browser));
  onTestFinished(() => void vi.unstubAllGlobals());
  const { relay, client } = await joinedOnFakeClock();
  await until(() => client.received("presence_state").length);
  browser.dispatchEvent(new Event(type));
  await vi.advanceTimersByTimeAsync(2000);
  await until(() => client.received("heartbeat").length);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(client.ws.state).toBe("connected");

  relay.links[0].silence();
  browser.dispatchEvent(new Event(type));
  await vi.advanceTimersByTimeAsync(12_000);
  expect(client.ws.state).toBe("reconnecting");
});

test("a silent link is dropped 12 s after a request, and requests run at most once", async () => {
  const { hub, relay, client, room, seen } = await joinedOnFakeClock();
  await until(() => client.received("presence_state").length);
  relay.links[0].silence();
  const unanswered = outcome(room.publish("say", "unanswered"));
  const history = room.history();
  await vi.advanceTimersByTimeAsync(11_999);
  expect(await history).toEqual({ messages: [], retained: false });
  const written = outcome(room.publish("say", "written"));
  expect(client.ws.state).toBe("connected");
  relay.target = null;
  await vi.advanceTimersByTimeAsync(1);
  expect(client.ws.state).toBe("reconnecting");
  expect([await unanswered, await written]).toEqual(["CONNECTION_LOST", "CONNECTION_LOST"]);

  const expired = outcome(room.publish("say", "expired"));
  await vi.advanceTimersByTimeAsync(30_000);
  expect(await expired).toBe("REQUEST_TIMEOUT");
  room.publish("say", "queued");
  relay.comeBack(client, hub.server.port);
  await seen.reaches(["queued"]);
  expect(client.sent("PUBLISH").map(({ payload }) => payload.payload)).toEqual([
    "unanswered",
    "written",
    "queued",
  ]);
});

test("what waits for a connection is bounded, is not sent as another user, and fails on close", async () => {
  const { client, room } = await joinedOnFakeClock();
  client.ws.pause();
  const large = "x".repeat(9 * 2 ** 20);
  const first = outcome(room.broadcast("say", large));
  expect(await outcome(room.broadcast("say", large))).toBe("QUEUE_FULL");
  client.setToken(sign({ sub: "u2" }));
  expect(await first).toBe("ACCOUNT_CHANGED");
  const waiting = outcome(room.publish("say", large));
  client.close();
  expect([await waiting, await outcome(room.publish("say", 1))]).toEqual(["CLIENT_CLOSED", "CLIENT_CLOSED"]);
  expect(() => watch(client.data.notes)).toThrow("closed");
});

test("a token is renewed on the same socket a minute before it ends", async () => {
  let issued = 0;
  const { client } = await joinedOnFakeClock(
    { token: () => sign({ sub: "u1", jti: `${++issued}` }) },
    { rebase: { heartbeat: "10m" } },
  );
  await vi.advanceTimersByTimeAsync(500_000);
  expect(issued).toBe(1);
  await vi.advanceTimersByTimeAsync(41_000);
  await until(() => client.received("AUTH_SUCCESS").length === 2);
  expect([issued, client.received("hello").length]).toEqual([2, 1]);
});

test("after sleeping past its token's end, it waits for a new one and resumes what that allows", async () => {
  const tokens = [
    () => sign({ sub: "u1", exp: unixNow() + 4, subscribe: ["room", "secret"] }),
    () => Promise.reject(new Error("no network yet")),
    () => sign({ sub: "u1", subscribe: ["room"] }),
  ];
  const token = () => (tokens.length > 1 ? tokens.shift() : tokens[0])();
  const { hub, client, seen } = await joinedOnFakeClock({ token });
  const secret = hear(client.realtime.channel("secret"));
  await until(() => client.ws.state === "reconnecting");
  for (const name of ["room", "secret"]) await hub.publishEach(name, [1, 2, 3, 4, 5]);

  await client.skipBackoffUntil(() => secret.codes().includes("CHANNEL_FORBIDDEN"));
  await seen.reaches([1, 2, 3, 4, 5]);
  expect([seen.codes()[0], secret.results]).toEqual(["TOKEN_FAILED", []]);
});

test("a refused token is reported to all that needed it, and nothing is read as a visitor", async () => {
  const hub = await serveChannels({ rebase: { require_auth: false } });
  const client = clientOf(hub.server, { token: sign({ sub: "u1" }, "another-secret-0123456789abcdefghij") });
  const room = client.realtime.channel("room");
  const [seen, list] = [hear(room), watch(client.data.notes)];
  expect(await outcome(room.publish("say", 1))).toBe("INVALID_TOKEN");
  expect([seen.codes(), list.codes(), client.sent("join_channel")]).toEqual([
    ["INVALID_TOKEN"],
    ["INVALID_TOKEN"],
    [],
  ]);

  expect(await outcome(room.join())).toBe("INVALID_TOKEN");

  client.setToken(sign({ sub: "u1" }));
  await room.publish("say", 2);
  await seen.reaches([2]);
});

test("the refresh step replaces a token that the sign-in refuses", async () => {
  const hub = await serveChannels();
  let token = sign({ sub: "u1", exp: unixNow() - 100 });
  const client = clientOf(hub.server, { token: () => token, realtime: { affinity: "eu" } });
  client.setOnUnauthorized(() => {
    token = sign({ sub: "u1" });
  });
  await client.realtime.channel("room").join();
  expect([client.sent("AUTHENTICATE").length, client.received("hello").length]).toEqual([2, 1]);
});

test("a refresh step that only yields bad tokens runs once for each attempt", async () => {
  const hub = await serveChannels();
  useFakeTimers();
  let issued = 0;
  const badToken = () => sign({ sub: "u1", jti: `${issued++}` }, "another-secret-0123456789abcdefghij");
  const client = clientOf(hub.server, { token: badToken() });
  client.setOnUnauthorized(() => client.setToken(badToken()));
  const seen = hear(client.realtime.channel("room"));
  await until(() => seen.errors.length);
  expect([seen.codes(), issued, client.received("hello").length]).toEqual([["INVALID_TOKEN"], 2, 1]);
});

test("a sign-in that cannot be checked is tried four times, and then the socket is given up", async () => {
  const { client } = await joinedOnFakeClock({}, { rebase: { requests_per_minute: 1 } });
  const errors = [];
  client.ws.on("error", ({ code }) => errors.push(code));
  client.setToken(sign({ sub: "u1", jti: "over the budget" }));
  for (const [index, waitMs] of [500, 1500, 3500].entries()) {
    await until(() => client.received("ERROR").length === index + 1);
    await vi.advanceTimersByTimeAsync(waitMs - 1);
    expect(client.sent("AUTHENTICATE")).toHaveLength(index + 2);
    await vi.advanceTimersByTimeAsync(1);
  }
  await until(() => errors.length);
  expect([errors, client.ws.state]).toEqual([["RATE_LIMITED"], "reconnecting"]);
});

test("over the user's cap on sockets, the loss is reported at once, and it gets in when a slot frees", async () => {
  const { hub, client: first } = await joinedOnFakeClock({}, { rebase: { max_sockets_per_user: 1 } });
  const second = clientOf(hub.server);
  const seen = hear(second.realtime.channel("room"));
  await until(() => seen.errors.length);
  expect(seen.errors).toMatchObject([{ code: "CONNECTION_LOST", details: { reason: "TOO_MANY_SOCKETS" } }]);
  expect(second.ws.state).toBe("disconnected");

  first.close();
  await second.skipBackoffUntil(() => second.ws.state === "connected");
  expect(seen.errors).toHaveLength(1);
});

test("a client that gave up over the cap, with nothing to do, dials when it is next needed", async () => {
  const { hub, client: first } = await joinedOnFakeClock({}, { rebase: { max_sockets_per_user: 1 } });
  const second = clientOf(hub.server);
  watch(second.data.notes).stop();
  for (let refusals = 1; refusals <= 5; refusals++) {
    await until(() => second.received("ERROR").length === refusals);
    while (refusals < 5 && second.dials() === refusals) await vi.advanceTimersByTimeAsync(100);
  }
  expect(second.ws.state).toBe("idle");
  first.close();
  const seen = hear(second.realtime.channel("room"));
  expect([second.ws.state, seen.errors]).toEqual(["connecting", []]);
});

test("a sign-in that waits to be tried again ends with its socket", async () => {
  useFakeTimers();
  const signIn = createSignIn(() => Promise.reject({ code: "RATE_LIMITED" }));
  const offered = outcome(signIn.offer("token"));
  await until(() => vi.getTimerCount());
  signIn.end();
  expect(await offered).toBe("CONNECTION_LOST");
});

test("a subscribe that was turned away while the database was down is sent again", async () => {
  const hub = await serveChannels();
  useFakeTimers();
  const asked = [];
  class RefusedOnce extends WebSocket {
    send(text) {
      const { type, requestId } = JSON.parse(text);
      if (type !== "subscribe_collection" || asked.push(requestId) > 1) return super.send(text);
      const error = { code: "DATABASE_UNAVAILABLE", message: "down" };
      setTimeout(() =>
        this.emit("message", JSON.stringify({ type: "ERROR", requestId, payload: { error } })),
      );
    }
  }
  const list = watch(clientOf(hub.server, { WebSocket: RefusedOnce }).data.notes);
  await until(() => asked.length);
  await vi.advanceTimersByTimeAsync(2001);
  await until(() => list.errors.length > 1);
  expect(list.codes()).toEqual(["DATABASE_UNAVAILABLE", "NOT_FOUND"]);
});

test("createRebaseClient fires connect once, and reconnect after that", async () => {
  const client = clientOf((await serveChannels()).server, {}, createRebaseClient);
  const events = [];
  for (const name of ["connect", "disconnect", "reconnect"]) client.ws.on(name, () => events.push(name));
  await client.realtime.channel("room").join();
  client.ws.pause();
  client.ws.resume();
  await until(() => events.includes("reconnect"));
  expect(events).toEqual(["connect", "disconnect", "reconnect"]);
});
