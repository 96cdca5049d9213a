import { expect, onTestFinished, vi } from "vitest";
import { captureModes, test } from "../../support/live.js";
import { lockWaiters } from "../../support/steps.js";
import { sign } from "../../support/tokens.js";
import { cards, lockCard, watchColumns, withCards } from "./board.js";
import { clientOf, openChannels, relayTo, silenceConsole, until, useFakeTimers, watch } from "./stage.js";

const titles = async (app) => (await app.sql("select title from moves order by n")).map(({ title }) => title);
const numbers = (length) => Array.from({ length }, (_, index) => `${index}`);
const retitle = (client, list) => Promise.all(list.map((title) => client.data.cards.update(1, { title })));

// With the clock stopped, a promise that settles has not merely given up after its second.
test.for([...captureModes, "off"])(
  "with capture %s, a write settles once the results hold it",
  async (capture, { steady }) => {
    const app = await steady(cards, { ...withCards, database: { capture } });
    const client = clientOf(app.server);
    const board = await watchColumns(client);
    useFakeTimers();
    for (const id of [1, 2]) await client.data.cards.update(id, { state: "done" });
    expect(board.look()).toBe("3 | 1 2");
    await client.batch([
      { op: "delete", collection: "cards", id: 1 },
      { op: "create", collection: "cards", values: { id: 4 } },
    ]);
    expect(board.look()).toBe("4 3 | 2");
    await client.data.cards.update(2, {});
    expect(client.sent("WRITE")).toHaveLength(4);

    const [{ id }] = await app.sql(
      "update cards set state = 'done' where id = 3; select pg_current_xact_id() as id",
    );
    // The server looks for a transaction only briefly, so on a slow machine it is asked again.
    vi.useRealTimers();
    await until(() => client.waitForTransaction(id));
    expect(board.look()).toBe("4 | 2 3");
  },
);

test("a transaction that does not end is waited for only a second", async ({ live }) => {
  const app = await live(cards, withCards);
  const client = clientOf(app.server);
  await watchColumns(client);
  const { rows } = (await (await app.session()).query("begin; select pg_current_xact_id() as id"))[1];
  expect(await client.waitForTransaction(rows[0].id)).toBe(false);
  await expect(client.waitForTransaction(undefined)).rejects.toMatchObject({ code: "BAD_REQUEST" });
});

test("unawaited writes take effect in their order, over REST, the socket, and both", async ({ live }) => {
  const app = await live(cards, { ...withCards, rebase: { max_message_size: "16KB" } });
  await retitle(clientOf(app.server, { realtime: false }), numbers(20));
  const client = clientOf(app.server);
  await watchColumns(client);
  const mixed = [...numbers(150), "large".repeat(5000), "last"];
  await retitle(client, mixed);
  expect(await titles(app)).toEqual([...numbers(20), ...mixed]);
  expect([client.sent("WRITE").length, client.dials()]).toEqual([151, 1]);
});

test("a write that waits for a lock delays later writes, and nothing else", async ({ live }) => {
  const app = await live(cards, {
    ...withCards,
    channels: openChannels,
    database: { statement_timeout: "60s" },
  });
  const client = clientOf(app.server);
  const board = await watchColumns(client);
  const unlock = await lockCard(app, 1);
  const writes = [1, 2].map((id) => client.data.cards.update(id, { title: `${id}` }));
  await until(() => client.sent("WRITE").length === 2);
  await client.realtime.channel("room").publish("say");
  await app.sql("delete from cards where id = 3");
  await until(() => board.look() === "1 2 | ");
  expect(await titles(app)).toEqual([]);
  await unlock();
  await Promise.all(writes);
  expect(await titles(app)).toEqual(["1", "2"]);
});

test("a write whose answer is lost runs once, also under a token with other claims", async ({ live }) => {
  const app = await live(cards, withCards);
  const relay = await relayTo(app.server);
  let token = sign({ sub: "u1", org: "a" });
  const client = clientOf(relay, { token: () => token });
  const board = await watchColumns(client);
  const unlock = await lockCard(app, 1);
  const vote = client.data.cards.update(1, { votes: { $inc: 1 } });
  await lockWaiters(app).toBe(1);
  relay.links.at(-1).silence();
  await unlock();
  await until(async () => (await titles(app)).length);
  relay.goDown();
  await until(() => client.ws.state === "reconnecting");
  const offline = client.data.cards.update(1, { votes: { $inc: 10 } });
  token = sign({ sub: "u1", org: "b" });
  relay.comeBack(client);
  expect([(await vote).votes, (await offline).votes]).toEqual([1, 11]);
  await until(() => board.rows()[0][0].votes === 11);
  expect(await titles(app)).toHaveLength(2);
});

test("a write is not repeated once the server may have forgotten its key, as after a sleep", async ({
  live,
}) => {
  const app = await live(cards, withCards);
  const relay = await relayTo(app.server);
  const client = clientOf(relay);
  await watchColumns(client);
  relay.links.at(-1).silence();
  const lost = client.data.cards.update(1, { title: "late" });
  await until(() => client.sent("WRITE").length);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 11 * 60_000 });
  onTestFinished(() => void vi.useRealTimers());
  relay.cut();
  await expect(lost).rejects.toMatchObject({ code: "CONNECTION_LOST" });
  expect(await titles(app)).toEqual([]);
});

test("with keepTrying, writes keep their order through an hour's silence and a failing refresh", async ({
  live,
}) => {
  const app = await live(cards, withCards);
  const realFetch = fetch;
  let isSilent = true;
  let underWay = 0;
  const network = vi.spyOn(globalThis, "fetch").mockImplementation(async (...request) => {
    if (isSilent) return new Promise(() => {});
    underWay++;
    const response = await realFetch(...request);
    const text = await response.text();
    underWay--;
    return new Response(text, response);
  });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance", "Date"] });
  onTestFinished(() => {
    vi.useRealTimers();
    network.mockRestore();
  });
  const client = clientOf(app.server, { token: sign({ sub: "u1", exp: 1 }), realtime: false });
  let refreshes = 0;
  client.setOnUnauthorized(() => {
    if (++refreshes === 1) throw new Error("the backend is still away");
    client.setToken(sign({ sub: "u1" }));
  });
  const outcomes = [];
  for (const [title, idempotencyKey] of [["without a key"], ["first", "k1"], ["second", "k2"]]) {
    client.data.cards.update(1, { title }, { keepTrying: true, idempotencyKey }).then(
      (row) => outcomes.push(row.title),
      (error) => outcomes.push(error.code),
    );
  }
  await vi.advanceTimersByTimeAsync(500_000);
  expect(outcomes).toEqual([]);
  await vi.advanceTimersByTimeAsync(3_100_000);
  expect(outcomes).toEqual(["REQUEST_TIMEOUT"]);

  isSilent = false;
  // The clock stands still during a request, so that a slow answer is never a timeout.
  await until(() => {
    if (!underWay) vi.advanceTimersByTime(1000);
    return outcomes.length === 3;
  });
  expect(outcomes).toEqual(["REQUEST_TIMEOUT", "first", "second"]);
  expect(await titles(app)).toEqual(["first", "second"]);
});

test("with keepTrying, a token function that never answers still fails the write", async ({ live }) => {
  const app = await live(cards, withCards);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const client = clientOf(app.server, { token: () => new Promise(() => {}), realtime: false });
  const outcome = client.data.cards
    .update(1, { title: "late" }, { keepTrying: true })
    .catch(({ code }) => code);
  await vi.advanceTimersByTimeAsync(31_000);
  expect(await outcome).toBe("REQUEST_TIMEOUT");
});

test("the server takes a retry key under new claims, and never out of its order", async ({ live }) => {
  const app = await live(cards, withCards);
  async function write(number, org = "a", more = {}) {
    const headers = {
      ...more,
      Authorization: `Bearer ${sign({ sub: "u1", org })}`,
      "Fanlight-Retry-Key": `${"s".repeat(16)}.${number}`,
    };
    const body = JSON.stringify({ title: `${number}` });
    const answer = await (
      await fetch(`${app.server.http}/api/data/cards/1`, { method: "PATCH", headers, body })
    ).json();
    return answer.title ?? answer.error.code;
  }
  expect([await write(1), await write(300), await write(1, "b"), await write(2), await write("x")]).toEqual([
    "1",
    "300",
    "1",
    "WRITE_OVERTAKEN",
    "BAD_REQUEST",
  ]);
  const keyed = (number) => write(number, "a", { "Idempotency-Key": `own ${number}` });
  expect([await keyed(3), await keyed(400), await keyed(400), await write(350)]).toEqual([
    "WRITE_OVERTAKEN",
    "400",
    "400",
    "WRITE_OVERTAKEN",
  ]);
  expect(await titles(app)).toEqual(["1", "300", "400"]);
});

test("without the table of keys, writes still work and keep their order", async ({ live }) => {
  const app = await live(cards, withCards);
  const warnings = silenceConsole("warn");
  const client = clientOf(app.server);
  await watchColumns(client);
  await app.sql("revoke all on fanlight.idempotency_keys from current_user");
  await retitle(client, numbers(10));
  await retitle(clientOf(app.server, { realtime: false }), numbers(2));
  expect(await titles(app)).toEqual([...numbers(10), ...numbers(2)]);
  await expect(client.data.cards.delete(1, { idempotencyKey: "k" })).rejects.toMatchObject({
    code: "IDEMPOTENCY_UNAVAILABLE",
  });
  expect(warnings).not.toHaveBeenCalled();
});

const byOrg = `
  create table notes (id serial primary key, who text default (current_setting('app.jwt')::jsonb ->> 'sub'),
                      org text default (current_setting('app.jwt')::jsonb ->> 'org'));
  alter table notes enable row level security;
  create policy own on notes using (org = current_setting('app.jwt', true)::jsonb ->> 'org');
  grant all on notes, notes_id_seq to app_user`;
const memberOf = (org, sub = "u1") => sign({ sub, org, data: true, subscribe: [`org:${org}`] });

test("a write runs as whoever the client was at its call", async ({ live }) => {
  const app = await live(byOrg);
  let token = memberOf("a");
  const client = clientOf(app.server, { token: () => token });
  await watch(client.data.notes).nth(1);
  const writes = [client.data.notes.create({})];
  token = memberOf("b");
  writes.push(client.data.notes.create({}));
  token = memberOf("b", "u2");
  writes.push(client.data.notes.create({}));
  client.setToken(null);
  expect((await Promise.all(writes)).map(({ who, org }) => who + org)).toEqual(["u1a", "u1b", "u2b"]);
});

test("joins and queries wait for a new token, whose promise tells how it went", async ({ live }) => {
  const app = await live(`${byOrg}; insert into notes (who, org) values ('', 'a'), ('', 'b')`);
  const client = clientOf(app.server, { token: memberOf("a") });
  await client.realtime.channel("org:a").join();
  client.realtime.channel("org:a").onError(() => {});
  const switched = client.setToken(memberOf("b"));
  const joined = client.realtime.channel("org:b").join();
  const notes = watch(client.data.notes);
  await Promise.all([switched, joined]);
  expect((await notes.nth(1)).data).toMatchObject([{ org: "b" }]);
  expect(client.dials()).toBe(1);

  silenceConsole("warn");
  await expect(client.setToken(`${memberOf("a")}x`)).rejects.toMatchObject({ code: "INVALID_TOKEN" });
  await client.setToken(memberOf("a", "u2"));
  expect([client.ws.state, client.dials()]).toEqual(["connected", 2]);
});
