// `fanlight setup --policy`, from a table without row-level security to users who see their own rows.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { eventually } from "../support/hub.js";
import { shown } from "../support/live.js";
import { startPostgres } from "../support/postgres.js";
import { connectRebase } from "../support/rebase-socket.js";
import { binary, launch, secret } from "../support/server.js";
import { sign } from "../support/tokens.js";
import { auth, folderWith, run, runWith } from "./run.js";

const uuids = ["0b6f7c1e-5d0a-4c57-9a55-3f1d2f6b8a01", "7e2c9d44-1b3a-4f0e-8c6d-92a5b7c3e402"];
const notes = `
  create table notes (id serial primary key, owner text, body text);
  insert into notes (owner) values ('u1'), ('u2'), ('');`;

let cluster;
beforeAll(async () => {
  cluster = await startPostgres();
  await cluster.query(
    "postgres",
    `create role keeper login createrole; create role writers; create role web login in role writers;
     create role reports login; create role outsider login; create role skipper bypassrls`,
  );
});
afterAll(() => cluster.stop());

// A database that `keeper` owns, who is no superuser. `rest` continues the [database] section.
async function stage(sql, { login = "keeper", role = "app_user", rest = "[collections.notes]" } = {}) {
  const database = await cluster.createDatabase();
  await database.query(
    `alter database ${database.name} owner to keeper; alter schema public owner to keeper`,
  );
  async function as(user, text) {
    const client = await database.connect(user);
    return [await client.query(text).finally(() => client.end())].flat().at(-1).rows;
  }
  await as("keeper", sql);
  const config = `${auth}[database]\nurl = "${database.url(login)}"\nrole = ${JSON.stringify(role)}\n${rest}`;
  const print = (...flags) => runWith(config, ["setup", "--policy", ...flags]);
  async function migrate(...flags) {
    const { stdout, ...outcome } = await print(...flags);
    expect(outcome).toEqual({ code: 0, stderr: "" });
    for (const _ of ["once", "again"]) await as("keeper", stdout);
  }
  async function explain(...flags) {
    const { stdout, ...outcome } = await runWith(config, ["explain", ...flags, "--json"]);
    expect(outcome).toEqual({ code: 0, stderr: "" });
    return JSON.parse(stdout);
  }
  async function expectRefusals(cases) {
    for (const [args, code, cause, ownConfig = config] of cases) {
      const outcome = await runWith(ownConfig, ["setup", "--policy", ...args.split(" ")]);
      expect(outcome, args).toEqual({ code, stdout: "", stderr: expect.stringContaining(cause) });
    }
  }
  return { database, config, as, print, migrate, explain, expectRefusals };
}

async function serve(config) {
  const cwd = folderWith({ "fanlight.toml": config });
  const server = await launch([binary, "serve"], { cwd, env: { PORT: "0", JWT_SECRET: secret } });
  onTestFinished(server.stop);
  await eventually(async () => (await fetch(`${server.http}/readyz`)).status).toBe(200);
  async function call(claims, method, path, row) {
    const headers = { Authorization: `Bearer ${sign(claims)}`, "Content-Type": "application/json" };
    return await fetch(`${server.http}/api/data/${path}`, { method, headers, body: JSON.stringify(row) });
  }
  return {
    status: async (...args) => (await call(...args)).status,
    ids: async (claims, path) =>
      (await (await call(claims, "GET", path)).json()).data.map(({ id }) => id).sort(),
    async watch(claims, path) {
      const client = await connectRebase(server, { token: sign(claims) });
      onTestFinished(() => client.close());
      return client.subscribe({ path });
    },
  };
}

const indexesOf = (table) =>
  `select indexrelid from pg_index where indrelid = '${table}'::regclass and not indisprimary`;

test.each(["keeper", "postgres"])(
  "after init as %s, the migration and the collection are all it takes",
  async (login) => {
    const { database, as } = await stage(notes);
    const cwd = folderWith();
    await run(["init", "--database", database.url(login)], { cwd });
    const { stdout } = await run(["setup", "--policy", "notes", "--where", "owner=uid"], { cwd });
    await as("keeper", stdout);
    const path = join(cwd, "fanlight.toml");
    writeFileSync(path, `${readFileSync(path, "utf8")}\n[collections.notes]\n`);
    expect(await run(["check"], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.not.stringContaining("warning"),
    });

    const server = await serve(readFileSync(path, "utf8"));
    const [first, second] = await Promise.all(["u1", "u2"].map((sub) => server.watch({ sub }, "notes")));
    await shown(first).toEqual([1]);
    await shown(second).toEqual([2]);
    await as("keeper", "update notes set owner = 'u2' where id = 1; delete from notes where id = 2");
    await shown(first).toEqual([]);
    await shown(second).toEqual([1]);
    expect(await server.status({ sub: "u1" }, "POST", "notes", { owner: "u1" })).toBe(403);
    expect(await server.status({ sub: "u2" }, "PATCH", "notes/1", { body: "new" })).toBe(403);
    expect(await as("keeper", "select id from notes")).toHaveLength(2);
  },
);

test("--write reaches a user's own rows only, and a run without it ends that", async () => {
  const app = await stage(notes);
  await app.migrate("notes", "--where", "owner=uid", "--write");
  const server = await serve(app.config);
  const asFirst = (...args) => server.status({ sub: "u1" }, ...args);
  expect(await asFirst("POST", "notes", { owner: "u1" })).toBe(201);
  expect(await asFirst("POST", "notes", { owner: "u2" })).toBe(403);
  expect(await asFirst("PATCH", "notes/1", { body: "mine" })).toBe(200);
  expect(await asFirst("PATCH", "notes/1", { owner: "u2" })).toBe(403);
  expect(await asFirst("DELETE", "notes/2")).toBe(404);
  expect(await asFirst("DELETE", "notes/1")).toBe(204);
  await app.migrate("notes", "--where", "owner=uid");
  await eventually(() => asFirst("POST", "notes", { owner: "u1" })).toBe(403);
});

test.each([
  ["text", "'u' || n", "u1", ["U1", "u1 "]],
  ["varchar(40)", "'u' || n", "u1", ["1"]],
  ["int", "n", "1", ["01", "+1", "u1", "9000000000"]],
  ["bigint", "1234567890123450000 + n", "1234567890123450001", ["1", "1.0", "9223372036854775808"]],
  ["uuid", `case n when 1 then '${uuids[0]}' else gen_random_uuid() end`, uuids[0], [uuids[1], "u1"]],
])("a column of %s is routed and indexed, by id and by claim", async (type, value, own, others) => {
  const app = await stage(`create table notes (id int primary key, owner ${type});
    insert into notes select n, ${value} from generate_series(1, 3000) n`);
  for (const [source, flagsFor, identity] of [
    ["uid", (id) => ["--user", id], `set local app.uid = '${own}'`],
    [
      "claim:org.id",
      (id) => ["--user", "someone", "--claims", JSON.stringify({ org: { id } })],
      `set local app.jwt = '{"org": {"id": "${own}"}}'`,
    ],
  ]) {
    await app.migrate("notes", "--where", `owner=${source}`);
    const told = await app.explain("notes", ...flagsFor(own));
    expect(told).toMatchObject({ result: { rows: 1 }, timer: null, missingIndexes: [], leakyFunctions: [] });
    expect(told.steps[0]).toMatchObject({
      name: "skip",
      serves: true,
      detail: expect.stringContaining("owner"),
    });
    for (const other of others) expect((await app.explain("notes", ...flagsFor(other))).result.rows).toBe(0);
    const plan = await app.as(
      "keeper",
      `analyze notes; set local role app_user; ${identity}; explain select * from notes`,
    );
    expect(JSON.stringify(plan)).toMatch(/Index Cond: .*owner/);
    const asInPostgrest = `set local request.jwt.claims = '${JSON.stringify({ sub: own, org: { id: own } })}'`;
    expect(await app.as("keeper", `set local role app_user; ${asInPostgrest}; table notes`)).toHaveLength(1);
  }
  expect(await app.as("keeper", indexesOf("notes"))).toHaveLength(1);
});

test("odd names, several conditions and a list in a claim work, with the settings that it prints", async () => {
  const table = '"my app"."Deal\'s $sql$\n"';
  const role = 'App "User"';
  const app = await stage(
    `create schema "my app"; create table ${table} (id serial primary key, "Owner Id" uuid, "team" bigint);
     insert into ${table} values (-1, '${uuids[0]}', 1), (-2, '${uuids[0]}', 2), (-3, '${uuids[0]}', 3), (-4, '${uuids[1]}', 1)`,
    { role, rest: "" },
  );
  const claim = "https://example.com/teams";
  const flags = [table, "--where", `team=claim:${claim}`, "--where", "Owner Id=uid", "--write"];
  await app.migrate(...flags);
  const settings = (await app.print(...flags)).stdout.match(/(?<=^-- {3})(\[collections|table =).*/gm);
  const server = await serve(`${app.config}\n${settings.join("\n")}`);
  const path = /collections\.(.*)\]/.exec(settings[0])[1];
  const user = { sub: uuids[0], [claim]: [1, "2", "x", null] };
  expect(await server.ids(user, path)).toEqual([-1, -2]);
  expect(await server.ids({ sub: uuids[1], [claim]: 1 }, path)).toEqual([-4]);
  expect(await server.ids({ sub: uuids[0] }, path)).toEqual([]);
  expect(await server.status(user, "POST", path, { "Owner Id": uuids[0], team: 2 })).toBe(201);
});

test.each([
  ["(owner, id)", 1],
  ["using hash (owner)", 1],
  ["(body, owner)", 2],
  ["(owner) where body is null", 2],
  ['(owner collate "POSIX")', 2],
])("beside an index %s, the table ends with %i", async (index, count) => {
  const app = await stage(`${notes} create index on notes ${index}`);
  await app.migrate("notes", "--where", "owner=uid");
  expect(await app.as("keeper", indexesOf("notes"))).toHaveLength(count);
});

test("the application's own roles keep their rows, but not through Fanlight", async () => {
  const app = await stage(
    `${notes} grant all on notes, notes_id_seq to writers; grant select (id) on notes to reports`,
    {
      login: "web",
    },
  );
  await app.migrate("notes", "--where", "owner=uid");
  await app.as("web", "insert into notes (owner) values ('u2'); update notes set body = 'seen'");
  for (const user of ["keeper", "web", "reports"])
    expect(await app.as(user, "select id from notes")).toHaveLength(4);
  await expect(app.as("outsider", "select id from notes")).rejects.toThrow("permission denied");
  expect(await (await serve(app.config)).ids({ sub: "u1" }, "notes")).toEqual([1]);
  const withoutRole = await serve(app.config.replace(/^role = .*/m, ""));
  expect(await withoutRole.ids({ sub: "u1" }, "notes")).toEqual([1]);
});

test.each([
  ["a grant to everyone", "grant select on notes to public", "outsider"],
  ["security that is forced but off", "alter table notes force row level security", "keeper"],
])("%s locks nobody out and shows users no more", async (_, sql, user) => {
  const app = await stage(notes + sql);
  await app.migrate("notes", "--where", "owner=uid");
  expect(await app.as(user, "select id from notes")).toHaveLength(3);
  expect((await app.explain("notes", "--user", "u1")).result.rows).toBe(1);
});

test("what cannot be done is refused with the cause", async () => {
  const sql = `${notes} create view recent as table notes; create schema crm; create table crm."Deals" (id int, due date);
    create table shared (owner text); alter table shared enable row level security; create policy wide on shared using (true)`;
  const app = await stage(sql);
  const withRole = (role) => app.config.replace('"app_user"', `"${role}"`);
  await app.expectRefusals([
    ["absent --where owner=uid", 1, "finds no table absent"],
    ["deals --where id=uid", 1, "did you mean crm.Deals?"],
    ["notes --where author=uid", 1, "has no column author; it has id, owner, body"],
    ["crm.Deals --where due=uid", 1, "takes text, a uuid or an integer"],
    ["recent --where owner=uid", 1, "not an ordinary table"],
    ["shared --where owner=uid", 1, "already has policies (wide)"],
    ["notes --where owner=uid --where owner=claim:a", 1, "names owner twice"],
    ["notes --where owner=uid", 1, "rights of the owner", withRole("keeper")],
    ["notes --where owner=uid", 1, "BYPASSRLS", withRole("skipper")],
    [
      "notes --where owner=claim:org.id",
      1,
      "add it to auth.claims",
      app.config.replace("[database]", 'claims = ["a"]\n$&'),
    ],
    ["notes --where owner=uid", 1, "database.url is not set", auth],
    ["notes", 2, "--where"],
    ["notes --where owner=me", 2, "COLUMN=uid or COLUMN=claim:PATH"],
    ["notes --where owner=claim:", 2, "COLUMN=uid or COLUMN=claim:PATH"],
    ["notes --where owner=uid --remove", 2, "--remove"],
  ]);
});

test.each(["uid", "claim:sub"])("with owner=%s a visitor owns no row", async (source) => {
  const { as, migrate } = await stage(`${notes} insert into notes (owner) values ('anonymous')`);
  await migrate("notes", "--where", `owner=${source}`);
  const seenBy = (uid) =>
    as(
      "postgres",
      `set app.uid = '${uid}'; set app.jwt = '{"sub": "${uid}"}'; set role app_user; select owner from notes`,
    );
  expect([await seenBy("u1"), await seenBy("anonymous")]).toEqual([[{ owner: "u1" }], []]);
});

const teams = `
  create table teams (id int primary key);
  create table members (team_id int references teams, user_id text, primary key (team_id, user_id));
  create table tasks (id int primary key, team int references teams);
  create table labels (id int primary key, team_id int);
  create table task_labels (task_id int references tasks, label_id int references labels, primary key (task_id, label_id));
  insert into teams values (1), (2); insert into members values (1, 'u1'), (1, 'u3'), (2, 'u2'), (2, 'anonymous');
  insert into tasks values (1, 1), (2, 2); insert into labels values (1, 1), (2, 2), (3, 1);
  insert into task_labels values (1, 1), (1, 2), (2, 2);`;

const teamRules = [
  "teams --where id=member:members.user_id",
  "members --where team_id=member:public.members.user_id",
  "tasks --where team=member:members.user_id --write",
  "labels --where team_id=member:members.user_id:team_id",
  "task_labels --where task_id=visible --where label_id=visible --write",
].map((rule) => rule.split(" "));

test("members see their teams' rows, and a junction's links where they see both ends", async () => {
  const rest = teamRules.map(([table]) => `[collections.${table}]`).join("\n");
  const app = await stage(teams, { rest });
  for (const rule of teamRules) await app.migrate(...rule);
  expect(await runWith(app.config, ["check"])).toMatchObject({
    code: 0,
    stdout: expect.not.stringContaining("warning"),
  });
  for (const [table, rows] of Object.entries({ teams: 1, members: 2, tasks: 1, labels: 2, task_labels: 1 })) {
    const told = await app.explain(table, "--user", "u1");
    expect(told, table).toMatchObject({ result: { rows }, timer: null, leakyFunctions: [] });
    expect(told.sites.length, table).toBeGreaterThan(1);
    for (const site of told.sites)
      expect(site, table).toMatchObject({ routes: [expect.stringMatching(/the identity$/)], obstacle: null });
  }
  const asVisitor = "set app.uid = 'anonymous'; set role app_user; table tasks";
  expect(await app.as("postgres", asVisitor)).toEqual([]);

  const server = await serve(app.config);
  const post = (...args) => server.status({ sub: "u1" }, "POST", ...args);
  expect(await post("tasks", { id: 3, team: 2 })).toBe(403);
  expect(await post("members", { team_id: 2, user_id: "u1" })).toBe(403);
  expect(await post("task_labels", { task_id: 2, label_id: 1 })).toBe(403);
  expect(await post("task_labels", { task_id: 1, label_id: 3 })).toBe(201);
  const tasks = await server.watch({ sub: "u1" }, "tasks");
  await shown(tasks).toEqual([1]);
  await app.as("keeper", "update members set team_id = 2 where user_id = 'u1'");
  await shown(tasks).toEqual([2]);
});

test("the migrations run on a fresh cluster, which has neither our schema nor the roles", async () => {
  const app = await stage(teams);
  const scripts = [];
  for (const rule of teamRules) {
    scripts.push((await app.print(...rule)).stdout);
    await app.as("keeper", scripts.at(-1));
  }
  const other = await startPostgres();
  onTestFinished(() => other.stop());
  const fresh = await other.createDatabase(teams);
  await expect(fresh.query(scripts.at(-1))).rejects.toThrow("run its migration first");
  for (const script of scripts) await fresh.query(script);
  const client = await fresh.connect();
  const answers = await client
    .query("set app.uid = 'u2'; set role app_user; table task_labels")
    .finally(() => client.end());
  expect(answers.at(-1).rows).toEqual([{ task_id: 2, label_id: 2 }]);
});

test("memberships that would let users join any group are refused, whichever policy comes first", async () => {
  const app = await stage(teams);
  const print = (rule) => app.print(...rule.split(" "));
  const migrate = (rule) => app.migrate(...rule.split(" "));
  const refusal = { code: 1, stdout: "", stderr: expect.stringContaining("could join any group") };
  const byMembers = "tasks --where team=member:members.user_id";
  const selfService = "members --where user_id=uid --write";

  await migrate(selfService);
  expect(await print(byMembers)).toEqual(refusal);
  await migrate("members --where team_id=member:members.user_id --write");
  await migrate(byMembers);
  expect(await print(selfService)).toEqual(refusal);
  await migrate("members --where user_id=uid");
  expect(await print(byMembers)).toMatchObject({ code: 0 });
  await app.as("keeper", "alter table members disable row level security");
  expect(await print(byMembers)).toEqual(refusal);
});

test("a membership or a parent that would not restrict the rows is refused", async () => {
  const app = await stage(
    `${teams} create table posts (id int primary key, parent int references posts, slug text);
     create table seats (id int primary key, team int references posts, user_id text);
     create table profiles (id int primary key references teams);
     create table events (id int, day date, primary key (id, day))`,
  );
  await app.expectRefusals([
    ["task_labels --where task_id=visible", 1, "has no row-level security"],
    ["labels --where team_id=visible", 1, "has no foreign key"],
    ["posts --where parent=visible", 1, "would depend on themselves"],
    ["posts --where id=member:members.user_id", 1, "cannot tell which column"],
    ["profiles --where id=member:seats.user_id", 1, "cannot tell which column"],
    ["events --where id=member:seats.user_id", 1, "cannot tell which column"],
    ["tasks --where team=member:seats.user_id", 1, "cannot tell which column"],
    ["posts --where slug=member:members.user_id:team_id", 1, "differs in type"],
    ["tasks --where team=member:absent.user_id", 1, "finds no table absent"],
    ["tasks --where team=member:members", 2, "COLUMN=member:TABLE.USER_COLUMN"],
  ]);
});
