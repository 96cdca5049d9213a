import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { folderWith } from "../cli/run.js";
import { outcome, serve } from "../rebase/stage.js";
import { eventually } from "../support/hub.js";
import { startPostgres } from "../support/postgres.js";
import { binary } from "../support/server.js";
import { sign, unixNow } from "../support/tokens.js";
import { ending, serviceKey, tokenOf, withCalls, withCredentials } from "./stage.js";

let cluster;
beforeAll(async () => {
  cluster = await startPostgres();
  await cluster.query("postgres", "create role app_user; create role guest login in role app_user");
});
afterAll(() => cluster.stop());

const notes = `create table notes (id int primary key); alter table notes enable row level security;
  create policy everyone on notes using (true); grant select on notes to app_user`;

const inFolder = () => ({ server: { data_dir: join(folderWith(), "data") } });
const inDatabase = (database, user) => ({
  database: { url: database.url(user), role: "app_user" },
  collections: { notes: {} },
});
const stores = {
  SQLite: inFolder,
  PostgreSQL: async () => inDatabase(await cluster.createDatabase(notes)),
};

const start = async (settings) => withCalls(await serve(withCredentials(settings)));

async function verdicts(stage, token) {
  const rebase = outcome(await (await stage.open()).authenticate(token));
  return [rebase, (await stage.realweb(token)).greeting];
}
const accepted = ["AUTH_SUCCESS", "welcome"];
const revoked = ["SESSION_REVOKED", "4003 token_revoked"];

describe.each(Object.keys(stores))("on %s", (store) => {
  test("a revoked user's sockets end on every protocol, and its old tokens stay refused after a restart", async () => {
    const settings = await stores[store]();
    const stage = await start(settings);
    const [old, undated, others] = [tokenOf("a/b|ü"), sign({ sub: "a/b|ü" }), tokenOf("u2")];
    const listening = { sub: "a/b|ü", iat: unixNow(), subscribe: ["news"] };
    const [rebase, bystander] = [await stage.open({ token: old }), await stage.open({ token: others })];
    const realweb = await stage.hub.subscriber("news", listening);
    for (const client of [rebase, bystander]) {
      client.send({ type: "join_channel", payload: { channel: "news" } });
      await client.request("nonsense");
    }

    expect(await stage.ordered(`${encodeURIComponent("a/b|ü")}/revoke`)).toBe(2);
    const fresh = tokenOf("a/b|ü");
    await (await stage.realweb(others)).request("pub", { ch: "news", data: 1 });
    expect(await bystander.next()).toMatchObject({ type: "broadcast" });
    expect(await ending(rebase)).toBe("SESSION_REVOKED");
    expect(await realweb.closed).toEqual({ code: 4001, reason: "token_revoked" });
    expect(rebase.frames.join()).not.toContain("broadcast");
    expect(realweb.received()).toEqual([]);

    const check = async (server) => {
      for (const token of [old, undated, sign(listening), sign({ sub: "a/b|ü", iat: Date.now() })])
        expect(await verdicts(server, token)).toEqual(revoked);
      for (const token of [fresh, others]) expect(await verdicts(server, token)).toEqual(accepted);
      if (!settings.database) return;
      expect(await server.rest(old)).toMatchObject({ status: 401, outcome: "SESSION_REVOKED" });
      expect((await server.rest(fresh)).outcome).toBe(200);
    };
    await check(stage);
    await stage.hub.stop();
    await check(await start(settings));
  });

  test("a token in use stays revoked though its iat was still to come, also after a restart", async () => {
    const settings = await stores[store]();
    const stage = await start(settings);
    // Beyond 30 s ahead an iat is not believed, so the last of these would be good only in a little while.
    const now = unixNow();
    const [listening, visiting, farAhead] = [20, 21, 33].map((ahead) => tokenOf("u1", { iat: now + ahead }));
    for (const token of [listening, farAhead]) await stage.open({ token });
    if (settings.database) expect((await stage.rest(visiting)).outcome).toBe(200);
    else (await stage.realweb(visiting)).drop();
    await stage.ordered("u1/revoke");
    const revokedBy = unixNow();
    const fresh = tokenOf("u1", { iat: now + 25 });
    await eventually(unixNow).toBeGreaterThan(Math.max(now + 3, revokedBy));

    const check = async (server) => {
      for (const token of [listening, visiting, farAhead])
        expect(await verdicts(server, token)).toEqual(revoked);
      expect(await verdicts(server, fresh)).toEqual(accepted);
    };
    await check(stage);
    await stage.hub.stop();
    await check(await start(settings));
  });

  test("a sid or a jti revokes only that user's tokens that carry it, until the given time", async () => {
    const settings = await stores[store]();
    const stage = await start(settings);
    const claims = [{ sid: "s1" }, { jti: 7, subscribe: [] }, { sid: "7", jti: "s1" }];
    const [bySid, byJti, spared] = claims.map((each) => tokenOf("u1", each));
    const sockets = await Promise.all([bySid, byJti, spared].map((token) => stage.open({ token })));
    expect(await stage.ordered("u1/revoke", { sid: "s1" })).toBe(1);
    expect(await stage.ordered("u1/revoke", { jti: 7 })).toBe(1);
    for (const client of sockets.slice(0, 2)) expect(await ending(client)).toBe("SESSION_REVOKED");
    expect(outcome(await sockets[2].authenticate(bySid))).toBe("SESSION_REVOKED");
    expect(outcome(await sockets[2].request("nonsense"))).toBe("UNKNOWN_MESSAGE_TYPE");
    const until = unixNow() + 3;
    await stage.ordered("u3/revoke", { sid: "brief", until });

    await stage.hub.stop();
    const again = await start(settings);
    for (const token of [bySid, byJti]) expect(await verdicts(again, token)).toEqual(revoked);
    for (const token of [spared, tokenOf("u2", { sid: "s1" })])
      expect(await verdicts(again, token)).toEqual(accepted);
    await eventually(() => verdicts(again, tokenOf("u3", { sid: "brief" }))).toEqual(accepted);
    expect(unixNow()).toBeGreaterThanOrEqual(until);
  });
});

test("a revocation until a token's exp holds while RealWeb would still take the token", async () => {
  const stage = await start(inFolder());
  const exp = unixNow() - 5;
  const token = tokenOf("u1", { sid: "s1", exp });
  expect((await stage.realweb(token)).greeting).toBe("welcome");
  await stage.ordered("u1/revoke", { sid: "s1", until: exp });
  expect((await stage.realweb(token)).greeting).toBe("4003 token_revoked");
});

test("revocations are carried over when the server gets a database, and hold until it can be written", async () => {
  const [folder, database] = [inFolder(), await cluster.createDatabase(notes)];
  const token = tokenOf("u1", { sid: "s1" });
  const alone = await start(folder);
  await alone.ordered("u1/revoke", { sid: "s1" });
  await alone.hub.stop();

  const settings = { ...folder, ...inDatabase(database), cluster: { backend: "none" } };
  await cluster.query("postgres", `alter database ${database.name} set default_transaction_read_only = on`);
  for (const stage of await Promise.all([start(settings), start(settings)])) {
    await eventually(() => verdicts(stage, token)).toEqual(revoked);
    await eventually(stage.hub.server.log).toContain("cannot be put into it");
    await stage.hub.stop();
  }
  await cluster.query("postgres", `alter database ${database.name} reset all`);
  await start(settings);
  const other = await start(inDatabase(database));
  await eventually(() => verdicts(other, token)).toEqual(revoked);
});

test("what the database loses is put back, and hides no later revocation", async () => {
  const database = await cluster.createDatabase(notes);
  const settings = { ...inDatabase(database), cluster: { backend: "none" } };
  const [first, second] = [await start(settings), await start(settings)];
  const [lost, later] = ["lost", "later"].map((sid) => tokenOf("u1", { sid }));
  await first.ordered("u1/revoke", { sid: "lost" });
  await eventually(() => verdicts(second, lost)).toEqual(revoked);
  await database.query("truncate fanlight.revocations restart identity");
  await first.ordered("u1/revoke", { sid: "later" });
  await eventually(() => verdicts(second, later)).toEqual(revoked);
  await eventually(() => database.query("select distinct value from fanlight.revocations")).toHaveLength(2);
  expect(await verdicts(await start(settings), lost)).toEqual(revoked);
});

async function endOfRevocation(database, stage) {
  await stage.ordered("u2/revoke", { sid: "s1" });
  const [{ until }] = await database.query(
    "select extract(epoch from until)::float8 as until from fanlight.revocations",
  );
  return until;
}

test("a revocation outlasts tokens that the server has never seen", async () => {
  const database = await cluster.createDatabase(notes);
  const until = await endOfRevocation(database, await start(inDatabase(database)));
  expect(until).toBeGreaterThan(unixNow() + 99 * 365 * 86_400);
});

test("a revocation lasts as long as the tokens in use, though auth.revocation_ttl is shorter", async () => {
  const database = await cluster.createDatabase(notes);
  const stage = await start({ ...inDatabase(database), auth: { revocation_ttl: "1h" } });
  const exp = unixNow() + 365 * 86_400;
  expect(await verdicts(stage, tokenOf("u1", { exp }))).toEqual(accepted);
  const until = await endOfRevocation(database, stage);
  expect(until).toBeGreaterThan(exp);
  expect(until).toBeLessThan(exp + 3600);
});

test("disconnect ends the sockets that are a user's now, and lets them come back", async () => {
  const settings = inFolder();
  const stage = await start(settings);
  const token = tokenOf("u1");
  const [rebase, realweb] = [await stage.open({ token }), await stage.realweb(token)];
  const [left, arrived] = [await stage.open({ token }), await stage.open({ token: serviceKey })];
  await left.authenticate(tokenOf("u2"));
  await arrived.authenticate(token);
  expect(await stage.ordered("u1/disconnect")).toBe(3);
  for (const client of [rebase, arrived]) expect(await ending(client)).toBe("SESSION_ENDED");
  expect(await realweb.closed).toEqual({ code: 4001, reason: "disconnected" });
  expect(outcome(await left.request("nonsense"))).toBe("UNKNOWN_MESSAGE_TYPE");
  expect(await stage.ordered("u1/disconnect")).toBe(0);
  expect(await verdicts(stage, token)).toEqual(accepted);
  expect(existsSync(join(settings.server.data_dir, "revocations.sqlite"))).toBe(false);
});

test("the calls need control_token, refuse what they do not understand, and claim no other path", async () => {
  const stage = await start(inFolder());
  const client = await stage.open({ token: tokenOf("u1") });
  for (const token of ["wrong", serviceKey, tokenOf("u1")])
    expect((await stage.order("u1/revoke", {}, token)).status).toBe(403);
  const closed = withCalls(await serve());
  expect(await closed.order("u1/disconnect", {}, "")).toMatchObject({
    status: 403,
    body: expect.stringContaining("control_token"),
  });
  const bodies = [
    "{",
    "[]",
    { session: "s" },
    { sid: "" },
    { sid: null },
    { sid: "a", jti: "b" },
    { until: 5 },
  ];
  for (const [path, body] of [
    ...bodies.map((each) => ["u1/revoke", each]),
    ["u1/revoke", { until: Date.now() }],
    ["u1/revoke?sid=s"],
    ["u1/disconnect", { sid: "s" }],
    ["/revoke"],
    ["%ff/revoke"],
    [`${"u".repeat(129)}/revoke`],
  ])
    expect((await stage.order(path, body)).status, `${path} ${JSON.stringify(body)}`).toBe(400);
  for (const path of ["u1", "u1/profile", "u1/revoke/more"])
    expect((await stage.order(path)).status).toBe(404);
  expect(outcome(await client.request("nonsense"))).toBe("UNKNOWN_MESSAGE_TYPE");
});

test("a revocation that cannot be stored says so, and holds all the same", async () => {
  const folder = folderWith();
  writeFileSync(join(folder, "data"), "in the way");
  const stage = await start({ server: { data_dir: join(folder, "data") } });
  const token = tokenOf("u1", { sid: "s" });
  const client = await stage.open({ token });
  expect(await stage.order("u1/revoke", { sid: "s" })).toMatchObject({
    status: 503,
    body: expect.stringContaining("server.data_dir"),
  });
  expect(await ending(client)).toBe("SESSION_REVOKED");
  expect(await verdicts(stage, token)).toEqual(revoked);
});

test("a file of a newer format stops the start", async () => {
  const settings = inFolder();
  const stage = await start(settings);
  await stage.ordered("u1/revoke", { sid: "s" });
  await stage.hub.stop();
  const path = join(settings.server.data_dir, "revocations.sqlite");
  const bytes = readFileSync(path);
  const userVersionOffset = 60;
  bytes.writeUInt32BE(99, userVersionOffset);
  writeFileSync(path, bytes);
  await expect(start(settings)).rejects.toThrow("from a newer Fanlight");
});

test("another server on the same database ends the user's sockets too", async () => {
  const settings = await stores.PostgreSQL();
  const [one, other] = [await start(settings), await start(settings)];
  const client = await other.open({ token: tokenOf("u1", { sid: "s" }) });
  expect(await one.ordered("u1/revoke", { sid: "s" })).toBe(0);
  expect(await ending(client)).toBe("SESSION_REVOKED");
});

test("another server on the same database revokes the postdated tokens that only it has seen", async () => {
  const settings = await stores.PostgreSQL();
  const [one, other] = [await start(settings), await start(settings)];
  const token = tokenOf("u1", { iat: unixNow() + 25 });
  expect((await other.rest(token)).outcome).toBe(200);
  await one.ordered("u1/revoke");
  for (const stage of [other, one]) await eventually(() => verdicts(stage, token)).toEqual(revoked);
});

test("a login that may not read the revocations takes no token once there are any, until it is granted", async () => {
  const database = await cluster.createDatabase(notes);
  const owner = await start(inDatabase(database));
  const token = tokenOf("u1", { sid: "s" });
  await eventually(() => database.query("select to_regclass('fanlight.revocations') as name")).not.toEqual([
    { name: null },
  ]);
  expect(await verdicts(await start(inDatabase(database, "guest")), token)).toEqual(accepted);

  await owner.ordered("u1/revoke", { sid: "s" });
  const guest = await start(inDatabase(database, "guest"));
  expect(await verdicts(guest, token)).toEqual(["DATABASE_UNAVAILABLE", "1013 unavailable"]);
  expect((await guest.hub.http("GET", "/readyz")).status).toBe(503);
  expect(guest.hub.server.log()).toContain("fanlight setup --print");
  await database.query(`${execFileSync(binary, ["setup", "--print", guest.hub.server.configPath])}`);
  await eventually(() => verdicts(guest, token)).toEqual(revoked);
  await guest.ordered("u2/revoke", { sid: "s" });
});

test("a revocation closes sockets whose signer's clock runs ahead, and those whose lists name a uid", async () => {
  const stage = await start(inFolder());
  const clients = await Promise.all([
    ...[20, 300].map((ahead) => stage.hub.connect({ sub: "u1", iat: unixNow() + ahead })),
    stage.hub.connect({ uid: "u1", subscribe: ["news"] }),
  ]);
  expect(await stage.ordered("u1/revoke")).toBe(3);
  for (const client of clients) expect(await client.closed).toEqual({ code: 4001, reason: "token_revoked" });
});
