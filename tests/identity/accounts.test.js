import { expect, test } from "vitest";
import { hasIds, ids, outcome } from "../rebase/stage.js";
import { eventually, range } from "../support/hub.js";
import { unixNow } from "../support/tokens.js";
import { accountQuery, ending, serviceKey, tokenOf, withAccounts } from "./stage.js";

const serveAccounts = withAccounts();
const serve = ({ auth, ...settings } = {}, sql = "") =>
  serveAccounts(
    { ...settings, auth: { account_query: accountQuery, recheck_interval: "30s", ...auth } },
    sql,
  );
const often = { auth: { recheck_interval: "100ms" } };

const statements = async ({ hub }) => (await hub.metrics()).fanlight_identity_statements_total;
const count = async (client, path) => {
  const reply = await client.request("COUNT", { path });
  return reply.payload.count ?? outcome(reply);
};

test("roles come from the account, and a removed one is gone from the next frame on", async () => {
  const { open, rest, sql } = await serve(
    {},
    "create policy claimed on ledger using (current_setting('request.jwt.claims', true)::jsonb->'roles' ? 'stale')",
  );
  const token = tokenOf("u1", { roles: ["stale"] });
  const client = await open();
  expect((await client.authenticate(token)).payload).toEqual({ uid: "u1", roles: ["clerk"] });
  const list = client.subscribe({ path: "ledger" });
  expect(ids(await list.next())).toEqual([1]);
  expect((await rest(token, "ledger")).data).toHaveLength(1);
  await sql("update accounts set roles = null");
  expect(await count(client, "ledger")).toBe(0);
  await list.until(hasIds());
  expect((await rest(token, "ledger")).data).toEqual([]);
});

test("a policy cannot hide a sign-out from the account query", async () => {
  const { rest, sql, hub } = await serve();
  await sql("insert into ended_sessions values ('s1')");
  const token = tokenOf("u1", { sid: "s1" });
  expect((await rest(token)).outcome).toBe("SESSION_REVOKED");
  // The login is a superuser, so the table is read through a view of a role that policies bind.
  await sql(`alter table ended_sessions rename to guarded; alter table guarded enable row level security;
    create view ended_sessions as table guarded; alter view ended_sessions owner to app_user`);
  expect((await rest(token)).outcome).toBe("ROLE_LOOKUP_FAILED");
  await eventually(hub.server.log).toContain("auth.account_query failed");
});

test("the account's roles replace a nested claim in SQL too", async () => {
  const { rest, sql } = await serve(
    { auth: { roles_claim: "meta.roles" } },
    "create policy claimed on ledger using (current_setting('request.jwt.claims', true)::jsonb #> '{meta,roles}' ? 'member')",
  );
  const token = tokenOf("u1", { meta: { roles: ["member"] } });
  await sql("update accounts set roles = '{member}'");
  expect((await rest(token, "ledger")).data).not.toEqual([]);
  await sql("update accounts set roles = null");
  expect((await rest(token, "ledger")).data).toEqual([]);
});

test("a demoted user keeps no role through a claim of any shape, or a placeholder", async () => {
  const { rest, sql, realweb } = await serve(
    {
      auth: { roles_claim: "role" },
      channels: [{ match: "desk:{claim.role}", subscribe: "signed_in" }],
    },
    `create policy claimed on ledger using (current_setting('request.jwt.claims', true)::jsonb -> 'role' ? 'chief'
       or current_setting('request.jwt.claims', true)::jsonb -> 'roles' ? 'chief')`,
  );
  for (const claims of [
    { role: "chief" },
    { role: { chief: 1 } },
    { role: ["chief", 1] },
    { roles: ["chief"] },
  ]) {
    await sql("update accounts set roles = '{chief}'");
    expect((await rest(tokenOf("u2", claims), "ledger")).data).toHaveLength(1);
    await sql("update accounts set roles = '{}'");
    expect((await rest(tokenOf("u2", claims), "ledger")).data).toEqual([]);
  }
  await sql("update accounts set roles = '{member}'");
  const client = await realweb(tokenOf("u2", { role: "chief" }));
  expect(await client.outcome("sub", { ch: "desk:chief" })).toBe("forbidden");
  expect(await client.outcome("sub", { ch: "desk:member" })).toBe("ok");
});

test("a demoted user loses the database role that the token picks", async () => {
  const { rest, sql } = await serve(
    { auth: { roles_claim: "role" }, database: { role_claim: "role", allowed_roles: ["auditor"] } },
    `create role auditor; grant select on notes, ledger to auditor; create policy audit on ledger to auditor using (true);
     update accounts set roles = '{auditor}'`,
  );
  const token = tokenOf("u2", { role: "auditor" });
  expect((await rest(token, "ledger")).data).toHaveLength(1);
  await sql("update accounts set roles = '{}'");
  expect((await rest(token, "ledger")).data).toEqual([]);
});

test("an account that ends closes its listening sockets on every protocol, and lets no new one in", async () => {
  const stage = await serve(often, "insert into accounts (id) values ('a'), ('b'), ('c'), ('d')");
  const bystander = await stage.open({ token: tokenOf("u1") });
  for (const [uid, change, code, reason] of [
    ["a", "delete from accounts where id = 'a'", "SESSION_REVOKED", "token_revoked"],
    ["b", "update accounts set disabled = true where id = 'b'", "ACCOUNT_DISABLED", "account_disabled"],
    [
      "c",
      "update accounts set signed_out_at = now() - '5s'::interval where id = 'c'",
      "SESSION_REVOKED",
      "token_revoked",
    ],
    ["d", "insert into ended_sessions values ('of d')", "SESSION_REVOKED", "token_revoked"],
  ]) {
    const token = tokenOf(uid, { sid: `of ${uid}`, iat: unixNow() - 60 });
    const [rebase, realweb] = [await stage.open({ token }), await stage.realweb(token)];
    await stage.sql(change);
    expect(await ending(rebase)).toBe(code);
    expect(await realweb.closed).toEqual({ code: 4001, reason });
    expect(await bystander.authenticate(token)).toMatchObject({
      type: "AUTH_ERROR",
      payload: { error: { code } },
    });
    expect((await stage.realweb(token)).greeting).toBe(`4003 ${reason}`);
    expect(await stage.rest(token)).toMatchObject({ status: 401, outcome: code });
  }
  for (const uid of ["c", "d"]) expect((await stage.rest(tokenOf(uid))).outcome).toBe(200);
  expect(await count(bystander, "notes")).toBe(3);
});

test("a sign-out holds for a token in use whose iat was still to come, and is stored for other servers", async () => {
  const { rest, sql } = await serve();
  const token = tokenOf("u1", { iat: unixNow() + 25 });
  expect((await rest(token)).outcome).toBe(200);
  const signedOut = unixNow() + 1;
  await sql(`update accounts set signed_out_at = to_timestamp(${signedOut})`);
  await eventually(unixNow).toBeGreaterThan(signedOut);
  expect((await rest(token)).outcome).toBe("SESSION_REVOKED");
  expect((await rest(tokenOf("u1"))).outcome).toBe(200);
  await eventually(() => sql("select uid, claim from fanlight.revocations")).toEqual([
    { uid: "u1", claim: "iat" },
  ]);
});

test("a listener that loses a role loses the rows and channels that it gave", async () => {
  const stage = await serve({ ...often, channels: [{ match: "till", subscribe: "role:clerk" }] });
  const rebase = await stage.open({ token: tokenOf("u1") });
  rebase.send({ type: "join_channel", payload: { channel: "till" } });
  const list = rebase.subscribe({ path: "ledger" });
  expect(ids(await list.next())).toEqual([1]);
  const realweb = await stage.hub.subscriber("till", { sub: "u1" });
  await stage.sql("update accounts set roles = '{}'");
  await list.until(hasIds());
  expect(await rebase.next()).toMatchObject({
    channel: "till",
    payload: { error: { code: "CHANNEL_FORBIDDEN" } },
  });
  expect(await realweb.next()).toMatchObject({ t: "kicked", ch: "till" });
});

test("a request is checked before it is served, but frames that come together, and channel frames, share checks", async () => {
  const stage = await serve();
  const client = await stage.open({ token: tokenOf("u1"), caps: ["resume"] });
  const before = await statements(stage);
  const wire = client.socket._socket;
  wire.cork();
  const replies = range(1, 200).map(() => client.request("nonsense"));
  wire.uncork();
  await Promise.all(replies);
  const shared = await statements(stage);
  expect(shared - before).toBeLessThan(100);

  const started = Date.now();
  for (const _ of range(1, 50))
    expect(outcome(await client.request("PUBLISH", { channel: "a", event: "e", payload: 1 }))).toBe(
      "PUBLISH_SUCCESS",
    );
  expect((await statements(stage)) - shared).toBeLessThanOrEqual(
    Math.ceil((Date.now() - started) / 1000) + 1,
  );

  await stage.sql("update accounts set disabled = true");
  client.send({ type: "COUNT", payload: { path: "notes" } });
  expect(await ending(client)).toBe("ACCOUNT_DISABLED");
  expect(client.frames.join()).not.toContain("COUNT_SUCCESS");
});

test("while the query fails, frames are refused and identities are kept", async () => {
  const stage = await serve(often);
  const token = tokenOf("u1");
  const [client, realweb] = [await stage.open({ token }), await stage.realweb(token)];
  await stage.sql("alter table accounts rename to away");
  expect(await count(client, "notes")).toBe("ROLE_LOOKUP_FAILED");
  expect(await client.authenticate(token)).toMatchObject({
    type: "ERROR",
    payload: { error: { code: "ROLE_LOOKUP_FAILED" } },
  });
  expect(await stage.rest(token)).toMatchObject({ status: 503, outcome: "ROLE_LOOKUP_FAILED" });
  expect((await stage.realweb(token)).greeting).toBe("1013 unavailable");
  const before = await statements(stage);
  await eventually(() => statements(stage)).toBeGreaterThan(before + 4);
  expect(stage.hub.server.log()).toContain('auth.account_query failed: relation "accounts" does not exist');
  await stage.sql("alter table away rename to accounts");
  expect(await count(client, "notes")).toBe(3);
  expect(await realweb.outcome("ping")).toBe("pong");
});

test.each([
  ["select true as is_disabled", "is_disabled"],
  ["select 'admin' as roles", "array"],
  ["select 1 as disabled", "boolean"],
  ["select from accounts", "several rows"],
])("an answer of the wrong shape lets nobody in: %s", async (account_query, cause) => {
  const { rest, hub } = await serve({ auth: { account_query } });
  expect((await rest(tokenOf("u1"))).outcome).toBe("ROLE_LOOKUP_FAILED");
  await eventually(hub.server.log).toContain(cause);
});

test("a user whose id the query chokes on fails alone, and without a roles column the token's hold", async () => {
  const { rest } = await serve({
    auth: { account_query: "select 1 from pg_sleep(0.02) where $1::int > 0;" },
  });
  const uids = ["1", "x", "2", "0", "3", "a\0b", "4"];
  const answers = await Promise.all(uids.map((uid) => rest(tokenOf(uid, { roles: ["clerk"] }), "ledger")));
  expect(answers.map((answer) => answer.data?.length ?? answer.outcome)).toEqual([
    1,
    "ROLE_LOOKUP_FAILED",
    1,
    "SESSION_REVOKED",
    1,
    "ROLE_LOOKUP_FAILED",
    1,
  ]);
});

test("the periodic re-check of many sockets is one statement for each worker", async () => {
  const stage = await serve(
    { auth: { recheck_interval: "1s" } },
    "insert into accounts (id) select 'crowd' || generate_series(1, 200)",
  );
  const crowd = await Promise.all(range(1, 200).map((n) => stage.realweb(tokenOf(`crowd${n}`))));
  const [started, before] = [Date.now(), await statements(stage)];
  await stage.sql("update accounts set disabled = true");
  for (const client of crowd) expect((await client.closed).reason).toBe("account_disabled");
  const spent = (await statements(stage)) - before;
  expect(spent).toBeLessThanOrEqual(2 * (Math.ceil((Date.now() - started) / 1000) + 1));
});

test("an impersonation has the user's rows and roles, and lasts while both accounts allow it", async () => {
  const stage = await serve(often);
  const impersonate = async (token, uid) => {
    const client = await stage.open();
    client.reply = await client.request("AUTHENTICATE", { token, impersonate: uid });
    return client;
  };
  const boss = tokenOf("boss", { sid: "s" });
  const [asU1, asU2] = [await impersonate(boss, "u1"), await impersonate(serviceKey, "u2")];
  expect(asU1.reply.payload).toEqual({ uid: "u1", roles: ["clerk"] });
  expect([await count(asU1, "notes"), await count(asU2, "notes")]).toEqual([3, 1]);
  const headers = { "x-rebase-impersonate": "u2" };
  expect((await stage.rest(boss, "notes", { headers })).data).toMatchObject([{ id: 4 }]);
  expect(outcome((await impersonate(tokenOf("u2", { roles: ["support"] }), "u1")).reply)).toBe("FORBIDDEN");
  expect(outcome((await impersonate(boss, "nobody")).reply)).toBe("FORBIDDEN");

  const revokedLater = await impersonate(tokenOf("boss", { sid: "other" }), "u1");
  expect(await stage.ordered("boss/revoke", { sid: "other" })).toBe(1);
  expect(await ending(revokedLater)).toBe("SESSION_REVOKED");
  await stage.sql("update accounts set roles = '{}', disabled = id = 'u2'");
  for (const client of [asU1, asU2]) expect(await ending(client)).toBe("SESSION_ENDED");
});
