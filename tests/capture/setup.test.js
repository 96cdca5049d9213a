import { expect, test } from "vitest";
import { auth, runWith } from "../cli/run.js";
import { coveringProbe, eventually, notes, startProbe, useCluster } from "./probe.js";

const cluster = useCluster();

const schema = `${notes} create table members (uid text primary key); create table unrelated (id int primary key);
  alter table notes enable row level security;
  create policy members_only on notes using (exists (select from members));
  grant select on notes, members to reader;`;

function setup(database, flags, { user = "keeper", mode = "auto", collection = "notes" } = {}) {
  const config = `${auth}[database]\nurl = "${database.url(user)}"\ncapture = "${mode}"\n`;
  return runWith(`${config}[collections.notes]\ntable = ${JSON.stringify(collection)}\nopen = true\n`, [
    "setup",
    ...flags,
  ]);
}

async function installed(database) {
  const rows = await database.query(`
    select 'triggers on ' || tgrelid::regclass as item from pg_trigger where tgname like 'fanlight%'
    union select 'published ' || prrelid::regclass from pg_publication_rel
    union select 'publication' from pg_publication union select 'guard' from pg_event_trigger
    union select 'schema' from pg_namespace where nspname = 'fanlight' order by 1`);
  return rows.map(({ item }) => item);
}

test.each([
  ["keeper", "by triggers", ["schema", "triggers on members", "triggers on notes"]],
  ["postgres", "from the WAL", ["guard", "publication", "published members", "published notes", "schema"]],
])(
  "as %s it covers a collection and what its policies read, and removes it all",
  async (user, method, items) => {
    const database = await cluster.database(schema);
    for (const _again of [false, true]) {
      const { code, stdout, stderr } = await setup(database, [], { user });
      expect(code, stderr).toBe(0);
      expect(stdout).toContain(`changes to public.notes are seen ${method}`);
      expect(await installed(database)).toEqual(items);
    }
    for (const _again of [false, true]) {
      expect(await setup(database, ["--remove"], { user })).toMatchObject({ code: 0 });
      expect(await installed(database)).toEqual([]);
    }
    await database.run("insert into notes values (1); update notes set body = 'b'");
  },
);

test.each([
  ["trigger", "by triggers"],
  ["wal", "from the WAL"],
])("in mode %s a login without rights is told what to run, and then uses it", async (mode, method) => {
  const database = await cluster.database(schema);
  const probe = await startProbe(database, mode, ["notes"], "reader");
  await eventually(() => probe.history("notes")).toEqual(["none"]);
  expect(probe.log).toContain("fanlight setup --print");
  const refused = await setup(database, [], { user: "reader", mode });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("fanlight setup --print") });

  const { stdout: script } = await setup(database, ["--print"], { user: "reader", mode });
  expect(await installed(database)).toEqual([]);
  await database.run(script);
  await database.run(script);
  await probe.settle("notes");
  expect(probe.log).toContain(method);
  expect(await probe.changesOf("insert into notes values (1)")).toEqual({ notes: ["inserted 1"] });
  expect(await setup(database, [], { user: "reader", mode })).toMatchObject({ code: 0 });
});

test("triggers that cannot be renewed report the whole table once its key is another", async () => {
  const database = await cluster.database(schema);
  await database.run((await setup(database, ["--print"], { user: "reader" })).stdout);
  const probe = await coveringProbe(database, "auto", ["notes"], "reader");
  await database.run("alter table notes drop constraint notes_pkey, add primary key (body)");
  await probe.settle("notes");
  expect(await probe.changesOf("insert into notes values (1, 'a')")).toEqual({ notes: "whole" });
});

test.each(["trigger", "wal"])("names stay names in the script for mode %s", async (mode) => {
  const name = "a'b$sql$\\ %s\n--";
  const database = await cluster.database(`create table "${name}" ("${name}" int primary key)`);
  const { stdout } = await setup(database, ["--print"], { mode, collection: name });
  await database.run(stdout);
  expect((await installed(database)).join()).toContain(name);
  const probe = await coveringProbe(database, mode, [`"${name}"`]);
  expect(Object.values(await probe.changesOf(`insert into "${name}" values (1)`))).toEqual([["inserted 1"]]);
});

test("every role can use the identity functions, and nothing else of ours", async () => {
  const database = await cluster.database(schema);
  await database.run(`alter default privileges grant all on tables to writer;
    alter default privileges grant all on sequences to writer;
    alter default privileges grant all on functions to writer;
    alter default privileges revoke all on functions from public`);
  await setup(database, []);
  const client = await database.connect("writer");
  const identity = async (prefix) =>
    [await client.query(`${prefix} select fanlight.uid(), fanlight.roles(), fanlight.jwt()`)].flat().at(-1)
      .rows;
  expect(
    await identity(
      `set local app.uid = 'u1'; set local app.user_roles = 'a,b'; set local app.jwt = '{"n": 1}';`,
    ),
  ).toEqual([{ uid: "u1", roles: "a,b", jwt: { n: 1 } }]);
  expect(await identity("")).toEqual([{ uid: null, roles: null, jwt: null }]);
  expect(
    await identity(
      `set local app.uid = 'anonymous'; set local app.user_roles = 'anon';
       set local app.jwt = '{"sub": "anonymous", "roles": ["anon"]}';`,
    ),
  ).toEqual([{ uid: null, roles: "anon", jwt: { roles: ["anon"] } }]);
  const { rows: plan } = await client.query("explain (verbose) select fanlight.uid(), fanlight.jwt()");
  expect(JSON.stringify(plan)).toContain("current_setting('app.jwt'");

  const { rows: usable } = await client.query(`
    select proname as name from pg_proc
    where pronamespace = 'fanlight'::regnamespace and has_function_privilege(oid, 'execute')
    union select relname from pg_class
    where relnamespace = 'fanlight'::regnamespace and has_table_privilege(oid, 'select, insert, update, delete')
    order by 1`);
  expect(usable.map(({ name }) => name)).toEqual(["jwt", "publish", "roles", "uid"]);

  // The forms of publish() for json and jsonb only call the one for text, with their caller's rights.
  for (const type of ["text", "json", "jsonb"]) {
    await expect(client.query(`select fanlight.publish('news', '1'::${type})`)).rejects.toThrow(
      "permission denied for function publish",
    );
  }
});

test("--remove takes nothing out while the application calls our functions", async () => {
  const database = await cluster.database(schema);
  await setup(database, []);
  await database.run(`create policy own on notes using (body = fanlight.uid());
    create function me() returns text language plpgsql as 'begin return fanlight.uid(); end'`);
  const before = await installed(database);
  const { code, stderr } = await setup(database, ["--remove"]);
  expect(code).toBe(1);
  expect(stderr).toContain("function public.me(), policy own on table public.notes");
  expect(await installed(database)).toEqual(before);

  await database.run("drop policy own on notes; drop function me");
  const { stdout: script } = await setup(database, ["--remove", "--print"]);
  expect(await installed(database)).toEqual(before);
  await database.run(script);
  expect(await installed(database)).toEqual([]);
});

test("--remove takes nothing out if the login cannot drop the guard", async () => {
  const database = await cluster.database(schema);
  await setup(database, []);
  await setup(database, [], { user: "postgres" });
  const before = await installed(database);
  expect(await setup(database, ["--remove"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("a superuser installed the event triggers"),
  });
  expect(await installed(database)).toEqual(before);
});

test("a schema from a newer Fanlight is refused", async () => {
  const database = await cluster.database(
    `${schema} create schema fanlight; comment on schema fanlight is 'Fanlight schema 999'`,
  );
  const refusal = "from a newer Fanlight";
  for (const flags of [[], ["--remove"]])
    expect(await setup(database, flags)).toMatchObject({ code: 1, stderr: expect.stringContaining(refusal) });
  await expect(database.run((await setup(database, ["--print"])).stdout)).rejects.toThrow(refusal);
  const probe = await startProbe(database, "auto", ["notes"]);
  await eventually(() => probe.log).toContain(refusal);
  await eventually(() => probe.history("notes")).toEqual(["none"]);
  expect(await installed(database)).toEqual(["schema"]);
});

test("it says when there is no database to set up", async () => {
  expect(await runWith(auth, ["setup"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("database.url"),
  });
  const missing = await setup({ url: (user) => cluster.url("absent", user) }, []);
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('"absent" does not exist') });
});
