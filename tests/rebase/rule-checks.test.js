// A channel rule in SQL, and the account query, pass the checks that collections pass.
import { expect } from "vitest";
import { run } from "../cli/run.js";
import { eventually } from "../support/hub.js";
import { login, me, protect, test } from "../support/live.js";

const docs = `
  create table docs (id int primary key, owner text); insert into docs values (1, 'u1');
  ${protect("docs", `owner = ${me}`)}
  create table members (doc int, uid text); insert into members values (1, 'u1');
  create view plain_docs as table docs;
  create materialized view copied_docs as table docs;
  create table parts (id int, owner text) partition by range (id); create table part partition of parts default;
  insert into parts table docs; ${protect("parts", `owner = ${me}`)}
  create function has_members() returns boolean language plpgsql as 'begin return exists (table members); end';
  create function has_rows(name text) returns boolean language plpgsql
    as $$ declare found boolean; begin execute format('select exists (table %I)', name) into found; return found; end $$;
  create function asks_members() returns boolean language plpgsql security definer as $$ declare found boolean;
    begin execute 'select exists (select from mem' || 'bers where uid = $1)' into found using ${me}; return found; end $$;
  create function is_member() returns boolean language sql security definer
    as $$ select exists (select from members where uid = ${me}) $$;`;

const rulesFor = (queries) =>
  Object.entries(queries).map(([match, sql]) => ({
    match,
    subscribe: typeof sql === "string" ? { sql } : sql,
  }));

async function admitted(app, uid, channels) {
  const client = await app.hub.connect({ sub: uid });
  const outcomes = [];
  for (const ch of channels) outcomes.push(await client.outcome("sub", { ch }));
  expect(outcomes.filter((outcome) => outcome !== "ok" && outcome !== "forbidden")).toEqual([]);
  return channels.filter((_, index) => outcomes[index] === "ok");
}

test("a rule that reads past row-level security admits nobody, unless it is open", async ({ live }) => {
  const unsafe = {
    "rls-off": "select from members",
    view: "select from plain_docs",
    materialized: "select from copied_docs",
    partition: "select from part",
    function: "select has_members()",
    dynamic: "select has_rows('mem' || 'bers')",
  };
  const safe = {
    table: "select from docs",
    parent: "select from parts",
    definer: "select is_member()",
    "dynamic-definer": "select asks_members()",
    "dynamic-protected": "select has_rows('do' || 'cs')",
    open: { sql: `select from members where uid = ${me}`, open: true },
  };
  const all = { ...unsafe, ...safe };
  const app = await live(docs, { collections: {}, channels: rulesFor(all) });
  expect(await admitted(app, "u1", Object.keys(all))).toEqual(Object.keys(safe));
  expect(await admitted(app, "u2", Object.keys(all))).toEqual([]);

  const advice = '"public"."members" has row-level security off, and open = true is not set';
  expect(app.server.log()).toContain(`channel rule select from members is closed: ${advice}`);
  await eventually(() => app.server.log()).toContain(
    "it reads members, where row-level security does not bind",
  );
  const checked = await run(["check", app.server.configPath]);
  expect(checked.stdout).toContain(`error: channel rule select from members: closed: ${advice}`);
  expect(checked.stdout).toContain("ok: channel rule select from docs");
});

test("a rule closes when row-level security is turned off, and opens again", async ({ live }) => {
  const app = await live(docs, { collections: {}, channels: rulesFor({ doc: "select from docs" }) });
  await app.sql("alter table docs disable row level security");
  expect(await admitted(app, "u2", ["doc"])).toEqual([]);
  await app.sql("alter table docs enable row level security");
  await eventually(() => admitted(app, "u1", ["doc"])).toEqual(["doc"]);
});

test("Fanlight's own tables are never served, whatever open says", async ({ live }) => {
  const app = await live("create view stored as select 1 as id", {
    collections: { kept: { table: "fanlight.messages", open: true }, stored: { key: ["id"], open: true } },
    channels: rulesFor({ peek: { sql: "select count(*) >= 0 from fanlight.messages", open: true } }),
  });
  await app.sql(`grant select on fanlight.messages to app_user;
    create or replace view stored as select count(*)::int as id from fanlight.messages`);
  for (const name of ["kept", "stored"]) {
    await eventually(() => app.server.log()).toMatch(
      new RegExp(`${name} is closed: .* one of Fanlight's own`),
    );
    expect((await app.get("u1", name)).status).toBe(503);
  }
  expect(await admitted(app, "u1", ["peek"])).toEqual([]);

  const accounts = await app.sibling({ auth: { account_query: "select 1 from stored where $1 <> ''" } });
  expect((await accounts.get("u1", "none")).status).toBe(503);
  await eventually(() => accounts.server.log()).toContain(
    "it reads fanlight.messages, one of Fanlight's own",
  );
});

test("a timestamp in an unknown zone stops rules and the account query until the zone is set", async ({
  prepare,
}) => {
  const app = await prepare(`create table users (id text primary key, banned_until timestamp);
    insert into users values ('u1', now() at time zone 'UTC' + interval '1 hour'), ('u2', '2000-01-01');
    create table zoned as select id, banned_until at time zone 'UTC' as banned_until from users`);
  await app.sql(`alter database ${app.database.name} set timezone = 'Asia/Tokyo'`);
  const mayJoin = (table) => ({
    sql: `select banned_until < now() from ${table} where id = ${me}`,
    open: true,
  });
  const channels = rulesFor({ users: mayJoin("users"), zoned: mayJoin("zoned") });
  const auth = { account_query: "select banned_until > now() as disabled from users where id = $1" };
  const database = { capture: "off", url: app.database.url(login) };
  const advice = "banned_until is a timestamp without one: set database.time_zone";

  await app.serve({ channels, database });
  expect(await admitted(app, "u2", ["users", "zoned"])).toEqual(["zoned"]);
  expect(app.server.log().replaceAll('"', "")).toContain(advice);

  const accounts = await app.sibling({ auth, database });
  expect((await accounts.get("u1", "none")).status).toBe(503);
  await eventually(() => accounts.server.log()).toContain(advice);
  expect((await run(["check", accounts.server.configPath])).stdout).toMatch(
    `error: account_query: the database's zone`,
  );

  const zoned = await app.sibling({ auth, channels, database: { ...database, time_zone: "UTC" } });
  expect((await zoned.get("u1", "none")).status).toBe(401);
  expect(await admitted(zoned, "u2", ["users", "zoned"])).toEqual(["users", "zoned"]);
});
