import { afterAll, beforeAll, describe, expect } from "vitest";
import { eventually, publishPath, startHub, statusPath, test } from "../support/hub.js";
import { user } from "../support/tokens.js";

const controlToken = "a-control-token-0123456789";
const bearer = { Authorization: `Bearer ${controlToken}` };
const noStore = { "cache-control": "no-store" };

let hub;
let guarded;
beforeAll(async () => {
  hub = await startHub({ hub: { max_message_size: "1KB" } });
  guarded = await startHub({ server: { control_token: controlToken } });
});
afterAll(() => Promise.all([hub.stop(), guarded.stop()]));

describe("publish", () => {
  test("answers with the number and the count of subscribers on all workers", async () => {
    const readers = [await hub.subscriber("a"), await hub.subscriber("a")];
    const response = await hub.http("POST", publishPath, {
      headers: { "Content-Type": "text/plain" },
      body: JSON.stringify({ ch: "a", data: { n: 1 }, from: 'the "backend"' }),
    });
    expect(response).toMatchObject({ status: 200, headers: noStore });
    expect(response.headers["content-type"]).toMatch(/^application\/json/);
    expect(JSON.parse(response.body)).toEqual({ seq: 1, delivered: 2 });

    await hub.publish("a", 2);
    for (const reader of readers) {
      expect(await reader.next()).toMatchObject({ seq: 1, from: 'the "backend"', data: { n: 1 } });
      expect(await reader.next()).not.toHaveProperty("from");
    }
  });

  test.for([
    "",
    "[]",
    '{"ch":"b","data":[1,]}',
    '{"ch":"b"}',
    '{"data":1}',
    '{"ch":"b c","data":1}',
    '{"ch":7,"data":1}',
    '{"ch":"b","data":1,"from":7}',
    '{"ch":"b","data":"\xff"}',
    '{"ch":"b","data":1,"from":"\xff"}',
  ])("refuses the Latin-1 body %j with a reason", async (text) => {
    const response = await hub.http("POST", publishPath, { body: Buffer.from(text, "latin1") });
    expect(response).toMatchObject({ status: 400, headers: noStore, body: expect.stringMatching(/\w/) });
    expect(response.headers["content-type"]).toMatch(/^text\/plain/);
  });

  test("keeps a sender with a lone surrogate from breaking subscribers", async () => {
    const reader = await hub.subscriber("surrogate");
    await hub.http("POST", publishPath, { body: '{"ch":"surrogate","data":1,"from":"\\ud800"}' });
    await hub.publish("surrogate", "next");
    while ((await reader.next()).data !== "next");
    expect(await reader.outcome("ping")).toBe("pong");
  });

  test("takes a body up to max_message_size", async () => {
    const post = (size) => hub.http("POST", publishPath, { body: '{"ch":"c","data":1}'.padEnd(size) });
    expect((await post(1024)).status).toBe(200);
    expect(await post(1025)).toMatchObject({ status: 413, headers: noStore });
  });
});

test("other methods fall through to the routes", async () => {
  expect((await hub.http("GET", publishPath)).status).toBe(404);
  expect((await hub.http("POST", statusPath)).status).toBe(404);
});

test("with RealWeb disabled its endpoints are gone and the probes remain", async ({ serve }) => {
  const off = await serve({ realweb: { enabled: false } });
  expect((await off.handshake({})).status).toBe(404);
  expect((await off.http("GET", statusPath)).status).toBe(404);
  expect((await off.http("POST", publishPath, { body: '{"ch":"a","data":1}' })).status).toBe(404);
  expect((await off.http("GET", "/healthz")).status).toBe(200);
});

describe("the guard", () => {
  const proxied = ["Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"].map((name) => ({
    [name]: "127.0.0.1",
  }));
  const foreignHosts = ["app.test", "localhost.app.test", "127.0.0.1.app.test"].map((Host) => ({ Host }));
  const localHosts = ["localhost", "LOCALHOST:80", "127.0.0.1:80", "[::1]:80"].map((Host) => ({ Host }));

  async function expectStatuses(server, headers, control, metrics) {
    const body = '{"ch":"guard","data":1}';
    expect((await server.http("POST", publishPath, { headers, body })).status).toBe(control);
    expect(await server.http("GET", statusPath, { headers })).toMatchObject({
      status: control,
      headers: noStore,
    });
    expect((await server.http("GET", "/metrics", { headers })).status).toBe(metrics);
    for (const probe of ["/healthz", "/readyz"]) {
      expect((await server.http("GET", probe, { headers })).status).toBe(200);
    }
  }

  test.for([undefined, controlToken])(
    "by default trusts no call for looking local, with the token %s",
    async (control_token, { serve }) => {
      const settings = (trust_loopback) => ({ server: { control_token, trust_loopback } });
      const closed = await serve(settings(undefined));
      for (const headers of localHosts) await expectStatuses(closed, headers, 403, 403);
      await expectStatuses(closed, bearer, ...(control_token ? [200, 200] : [403, 403]));
      for (const path of control_token ? ["/metrics"] : ["/metrics", statusPath, "/console/api/server"])
        expect((await closed.http("GET", path)).body).toMatch(
          /server\.control_token.*server\.trust_loopback/,
        );

      expect(await closed.server.reload(settings(true))).toContain("reloaded: server.trust_loopback");
      await expectStatuses(closed, {}, control_token ? 403 : 200, 200);
      for (const path of ["/console/api/server", "/api/channels"])
        expect((await closed.http("GET", path)).status).toBe(403);
      await closed.server.reload(settings(false));
      await expectStatuses(closed, {}, 403, 403);
    },
  );

  // The other servers here have server.trust_loopback.
  test.for(localHosts)("without a token accepts %j", (headers) => expectStatuses(hub, headers, 200, 200));

  test.for([
    ...proxied,
    ...foreignHosts,
    { Via: "" },
    { "x-forwarded-host": "localhost" },
    { Origin: "http://localhost" },
    { Origin: "null" },
    { "Sec-Fetch-Site": "cross-site" },
  ])("without a token refuses %j, and publishes nothing", async (headers) => {
    const { published } = await hub.status();
    await expectStatuses(hub, headers, 403, 403);
    expect((await hub.status()).published).toBe(published);
  });

  test.for(["HTTP/1.0\r\nConnection: close", "HTTP/1.1\r\nConnection: upgrade"])(
    "without a token refuses what a bare nginx passes on: %j",
    async (head) => {
      for (const call of [`POST ${publishPath}`, "GET /metrics"]) {
        const raw = hub.tcp();
        raw.write(`${call} ${head}\r\nHost: 127.0.0.1\r\nContent-Length: 0\r\n\r\n`);
        expect((await raw.response()).status).toBe(403);
      }
    },
  );

  test("without a token takes no bearer for a match", async () => {
    await expectStatuses(hub, { Authorization: "Bearer ", Via: "proxy" }, 403, 403);
  });

  test.for([
    [bearer, 200, 200],
    [{ ...bearer, Host: "app.test", Origin: "https://app.test" }, 200, 200],
    ...proxied.map((headers) => [{ ...bearer, ...headers }, 403, 200]),
    [{}, 403, 200],
    [{ Via: "proxy" }, 403, 403],
    ...[`Bearer ${controlToken}x`, `Bearer ${controlToken.slice(0, -1)}`, controlToken].map(
      (Authorization) => [{ Authorization, Host: "app.test" }, 403, 403],
    ),
  ])("with a token answers %j with %i, and %i on /metrics", (row) => expectStatuses(guarded, ...row));
});

test("status and metrics count connections, channels and live deliveries", async ({ serve }) => {
  const fresh = await serve();
  const readers = [await fresh.subscriber("a"), await fresh.subscriber("a")];
  await fresh.publishEach("a", [1, 2]);
  await readers[0].request("pub", { ch: "b", data: 1 });
  for (const reader of readers) await reader.take(2);
  const latecomer = await fresh.connect(user());
  expect((await latecomer.request("sub", { ch: "a", last: 2 })).replayed).toBe(2);
  await latecomer.request("sub", { ch: "a b" });

  const status = { connections: 3, channels: 2, published: 3, delivered: 4, slow_disconnects: 0 };
  await eventually(() => fresh.status()).toEqual(status);
  const metrics = await fresh.metrics();
  for (const prefix of ["fanlight", "flashlin_realweb"]) {
    expect(metrics).toMatchObject({
      [`${prefix}_connections`]: 3,
      [`${prefix}_channels`]: 2,
      [`${prefix}_published_total`]: 3,
      [`${prefix}_delivered_total`]: 4,
      [`${prefix}_slow_disconnects_total`]: 0,
    });
  }
  expect(metrics['fanlight_refusals_total{code="bad_channel"}']).toBe(1);
  expect(metrics.fanlight_history_bytes).toBeGreaterThan(0);

  const { headers, body } = await fresh.http("GET", "/metrics");
  expect(headers["content-type"]).toMatch(/^text\/plain/);
  for (const name of ["fanlight_delivery_latency_seconds", "fanlight_queue_bytes"]) {
    expect(body).toContain(`# TYPE ${name} histogram`);
    expect(metrics[`${name}_count`]).toBeGreaterThan(0);
    expect(metrics[`${name}_bucket{le="+Inf"}`]).toBe(metrics[`${name}_count`]);
  }

  fresh.dropConnections();
  await eventually(() => fresh.status()).toEqual({ ...status, connections: 0 });
});
