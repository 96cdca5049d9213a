// Our schema takes no part in the application's names, even where a role is named fanlight too.
import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { auth, folderWith, run, runWith } from "../cli/run.js";
import { startHub } from "../support/hub.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { sign } from "../support/tokens.js";
import { eventually, useCluster } from "./probe.js";

const cluster = useCluster();
const version1 = readFileSync(new URL("schema-1.sql", import.meta.url), "utf8");

// `as` runs SQL in a new session, and returns the first value of the last statement's rows.
async function stage(sql = "", owner = "fanlight") {
  await cluster.query(
    "postgres",
    `do $$ begin create role app_user; create role fanlight login in role app_user; grant fanlight to writer;
     exception when duplicate_object then null; end $$`,
  );
  const database = await cluster.createDatabase();
  await database.query(`alter database ${database.name} owner to ${owner}`);
  async function as(user, text) {
    const client = await database.connect(user);
    const result = await client.query(text).finally(() => client.end());
    return [result]
      .flat()
      .at(-1)
      .rows.map((row) => Object.values(row)[0]);
  }
  await as(owner, sql);
  const cli = (user, ...args) => runWith(`${auth}[database]\nurl = "${database.url(user)}"\n`, args);
  async function succeed(user, ...args) {
    const { code, stdout, stderr } = await cli(user, ...args);
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const settings = () =>
    as(
      "postgres",
      `select setconfig::text from pg_db_role_setting join pg_database d on d.oid = setdatabase
       where datname = current_database() order by 1`,
    );
  const held = () =>
    as(
      "postgres",
      `select relname from pg_class where relnamespace = to_regnamespace('fanlight') and relkind = 'r'
       union select proname from pg_proc where pronamespace = to_regnamespace('fanlight') order by 1`,
    );
  return { database, as, cli, succeed, settings, held };
}

const schemaOf = (table) => `select nspname from pg_class c join pg_namespace n on n.oid = relnamespace
  where c.oid = '${table}'::regclass`;
const newTable = (name) => `create table ${name} (id serial primary key); ${schemaOf(name)}`;

describe("in our sessions", () => {
  const sql = `
    create table messages (id int primary key, body text);
    create table channels (title text);
    create table outbox (uid text);
    create schema app_user;
    create table app_user.extras (body text);
    insert into messages values (1, 'ours'); insert into channels values ('general'); insert into outbox values ('u1');
    create function note() returns trigger language plpgsql security definer
      as $$ begin insert into channels (title) values (new.body); insert into extras values (new.body); return new; end $$;
    create trigger note after insert on messages for each row execute function note();
    alter table messages enable row level security; create policy everyone on messages using (true);
    alter table channels enable row level security; create policy everyone on channels using (true);
    grant usage on schema app_user to app_user;
    grant all on messages, channels to app_user`;

  test.for([
    ["the login is fanlight", "fanlight", "app_user", null],
    ["the login is fanlight, behind PgBouncer", "fanlight", "app_user", null, true],
    ["the role is fanlight", "writer", "fanlight", '"$user", public, app_user'],
    ["the path names our schema", "postgres", "app_user", 'fanlight, "$user", public'],
  ])("names are the application's when %s", async ([, login, role, path, isPooled]) => {
    const { database, as, succeed } = await stage(sql);
    await succeed("fanlight", "setup");
    if (role === "fanlight") {
      await database.query(`alter table messages force row level security;
        alter table channels force row level security`);
    }
    if (path)
      await database.query(`alter role ${login} in database ${database.name} set search_path = ${path}`);
    const urls = { url: database.url(login) };
    if (isPooled) {
      const pooler = await startPgBouncer(cluster, login);
      onTestFinished(() => pooler.stop());
      Object.assign(urls, { direct_url: urls.url, url: urls.url.replace(cluster.port, pooler.port) });
    }
    const hub = await startHub({
      database: { ...urls, role },
      auth: { account_query: "select false as disabled from outbox where uid = $1" },
      collections: { messages: {} },
      channels: [{ match: "room:*", subscribe: { sql: "select from channels where title = substr($1, 6)" } }],
    });
    onTestFinished(() => hub.stop());
    await eventually(() => hub.http("GET", "/readyz")).toMatchObject({ status: 200 });

    const headers = { Authorization: `Bearer ${sign({ sub: "u1" })}`, "Content-Type": "application/json" };
    const read = await hub.http("GET", "/api/data/messages", { headers });
    expect(JSON.parse(read.body)).toMatchObject({ data: [{ id: 1, body: "ours" }] });
    const written = await hub.http("POST", "/api/data/messages", { headers, body: '{"id":2,"body":"new"}' });
    expect(written.status, written.body).toBe(201);
    expect(await as("postgres", "select body from app_user.extras")).toEqual(["new"]);
    const client = await hub.connect({ sub: "u1" });
    expect(await client.outcome("sub", { ch: "room:new" })).toBe("ok");
    expect(await client.outcome("sub", { ch: "room:other" })).toBe("forbidden");
  });

  test("commands find the application's table, and never ours", async () => {
    const { database, cli, succeed } = await stage(sql);
    await succeed("fanlight", "setup");
    const url = `${database.url("fanlight")}?options=-csearch_path%3DFANLIGHT,$user,public`;
    const cwd = folderWith();
    await run(["init", "--database", url], { cwd });
    expect(readFileSync(`${cwd}/fanlight.toml`, "utf8")).not.toContain('table = "public.messages"');

    const config = `[database]\nurl = "${url}"\nrole = "app_user"\n[collections.messages]`;
    const query = 'account_query = "select from outbox where uid = $1"\n';
    const checked = await runWith(auth + query + config, ["check"]);
    expect(checked.code, checked.stdout).toBe(0);
    expect(checked.stdout).toContain("serves public.messages");
    expect((await runWith(auth + config, ["types"])).stdout).not.toContain("envelope");
    for (const table of ["revocations", "fanlight.revocations"])
      expect((await cli("fanlight", "setup", "--policy", table, "--where", "uid=uid")).code).toBe(1);
  });
});

describe("in the sessions of the login fanlight", () => {
  test.for(["fanlight", "postgres"])(
    "names mean what they did when %s installs, and removes",
    async (user) => {
      const { as, succeed, settings } = await stage("create table messages (id int)");
      await succeed(user, "setup");
      expect(await as("fanlight", schemaOf("messages"))).toEqual(["public"]);
      expect(await as("fanlight", newTable("orders"))).toEqual(["public"]);
      expect(await as("fanlight", "select to_regclass('channels')")).toEqual([null]);
      expect(await as("fanlight", "select fanlight.uid()")).toEqual([null]);

      expect(await succeed(user, "setup", "--remove")).toBe("removed everything that Fanlight installed\n");
      expect(await settings()).toEqual([]);
      expect(await as("fanlight", schemaOf("orders"))).toEqual(["public"]);
    },
  );

  test.for(["database", "role fanlight in database"])("a path set for the %s is kept", async (scope) => {
    const { database, as, succeed, settings } = await stage('create schema "a, b"');
    await database.query(`alter ${scope} ${database.name} set search_path = "$user", "a, b", public`);
    const before = await settings();
    await succeed("fanlight", "setup");
    expect(await as("fanlight", newTable("orders"))).toEqual(["a, b"]);
    await succeed("fanlight", "setup", "--remove");
    expect(await settings()).toEqual(before);
  });

  test("the printed script protects them, and the session that runs it", async () => {
    const { as, succeed } = await stage();
    const script = await succeed("fanlight", "setup", "--print");
    expect(await as("fanlight", `${script};\n${newTable("orders")}`)).toEqual(["public"]);
    expect(await as("fanlight", newTable("later"))).toEqual(["public"]);
  });

  test("another login installs only once they are protected, if fanlight owns anything", async () => {
    const { database, as, cli, succeed, held } = await stage(
      "grant create on schema public to fanlight",
      "keeper",
    );
    await as("fanlight", newTable("first"));
    expect(await cli("keeper", "setup")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("run `fanlight setup` as one of them first"),
    });
    await expect(as("keeper", await succeed("keeper", "setup", "--print"))).rejects.toThrow("search path");
    expect(await held()).toEqual([]);
    const advice = (await cli("keeper", "check")).stdout.match(/alter role fanlight .*;/)[0];
    expect(advice).toContain(database.name);

    await as("fanlight", advice);
    await succeed("keeper", "setup");
    expect(await as("fanlight", newTable("orders"))).toEqual(["public"]);
    expect(await succeed("keeper", "setup", "--remove")).toContain("left the search_path");
  });

  test("a login that may not install the schema still protects its own", async () => {
    const { as, cli, succeed } = await stage("", "keeper");
    await as("keeper", await succeed("fanlight", "setup", "--print"));
    expect(await as("fanlight", "select current_schema")).toEqual(["fanlight"]);
    await cli("fanlight", "setup");
    expect(await as("fanlight", "select current_schema")).toEqual(["public"]);
  });

  test("nothing is installed while it would hide a table from a session that is already open", async () => {
    const { database, cli, succeed, held } = await stage("create table messages (id int)");
    const older = await database.connect("fanlight");
    expect(await cli("fanlight", "setup")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(new RegExp(`would hide public.messages .*${older.processID}`)),
    });
    expect(await held()).toEqual([]);

    const newer = await database.connect("fanlight");
    onTestFinished(() => newer.end());
    await older.end();
    await eventually(() =>
      database.query(`select from pg_stat_activity where pid = ${older.processID}`),
    ).toEqual([]);
    await succeed("fanlight", "setup");
    expect((await newer.query(schemaOf("messages"))).rows).toEqual([{ nspname: "public" }]);
  });
});

test("a schema fanlight that is the application's is neither used nor removed", async () => {
  const { as, cli, succeed, settings, held } = await stage(`create schema fanlight;
    create table messages (id int); create function uid() returns text language sql as $$ select 'mine' $$`);
  for (const command of [["setup"], ["key", "create", "--scope", "data:read"]]) {
    expect(await cli("fanlight", ...command)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("the application uses the schema fanlight, for fanlight.messages"),
    });
  }
  expect(await succeed("fanlight", "setup", "--remove")).toContain("left the schema fanlight");
  expect(await held()).toEqual(["messages", "uid"]);
  expect(await settings()).toEqual([]);
  expect(await as("fanlight", newTable("orders"))).toEqual(["fanlight"]);
});

describe("version 1 with the application's objects in it", () => {
  const stranded = `${version1};
    select fanlight.publish('news', '1');
    create table orders (id serial primary key, stamp text);
    create function stamp() returns trigger language plpgsql as $$ begin new.stamp := 'yes'; return new; end $$;
    create trigger stamp before insert on orders for each row execute function stamp()`;
  const newOrder = "insert into orders default values returning stamp";

  test("upgrades, and check tells how to move them", async () => {
    const { as, succeed } = await stage(stranded);
    expect(await succeed("fanlight", "setup")).toMatch(/has version [2-9]/);
    expect(await as("fanlight", "select channel from fanlight.outbox")).toEqual(["news"]);
    expect(await as("fanlight", "set app.uid = 'anonymous'; select fanlight.uid()")).toEqual([null]);
    expect(await as("fanlight", newOrder)).toEqual(["yes"]);
    expect(await as("fanlight", newTable("later"))).toEqual(["public"]);

    const { findings } = JSON.parse(await succeed("fanlight", "check", "--json"));
    const { message, mend } = findings.find(({ subject }) => subject === "stranded objects");
    expect(message).toMatch(/: fanlight.orders, fanlight.stamp\(\)$/);
    await as("fanlight", mend.slice(mend.indexOf("alter ")));
    expect(await as("fanlight", `${newOrder}; ${schemaOf("orders")}`)).toEqual(["public"]);
    expect(await succeed("fanlight", "check")).not.toContain("stranded");
    await succeed("fanlight", "setup");
    expect(await as("fanlight", "select to_regclass('channels')")).toEqual([null]);
  });

  test("is removed around them, and can be installed again", async () => {
    const { as, succeed, held, settings } = await stage(stranded);
    for (const _again of [false, true]) {
      expect(await succeed("fanlight", "setup", "--remove")).toContain(
        "left the schema fanlight, because it holds what is not ours: fanlight.orders, fanlight.stamp()",
      );
      expect(await held()).toEqual(["orders", "stamp"]);
      expect(await as("fanlight", newOrder)).toEqual(["yes"]);
      await succeed("fanlight", "setup");
    }
    await as("fanlight", "drop table orders; drop function stamp");
    await succeed("fanlight", "setup", "--remove");
    expect([await held(), await settings()]).toEqual([[], []]);
  });
});

test("an application's table that version 1 took for its own is not removed", async () => {
  const { succeed, held } = await stage(
    `create schema fanlight; create table messages (id int); ${version1}`,
  );
  await succeed("fanlight", "setup", "--remove");
  expect(await held()).toEqual(["messages"]);
});

test("--remove takes nothing out while the application needs any of it", async () => {
  const { as, cli, succeed, held } = await stage();
  await succeed("fanlight", "setup");
  await as(
    "fanlight",
    `create view backlog as select channel from fanlight.outbox;
     create table owners (key text references fanlight.api_keys);
     create function tell() returns void language plpgsql as $$ begin perform fanlight.publish('a', '1'); end $$`,
  );
  const before = await held();
  const { code, stderr } = await cli("fanlight", "setup", "--remove");
  expect(code).toBe(1);
  for (const name of ["view public.backlog", "table public.owners", "function public.tell()"])
    expect(stderr).toContain(name);
  expect(await held()).toEqual(before);
});
