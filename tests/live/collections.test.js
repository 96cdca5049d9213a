import { describe, expect } from "vitest";
import { eventually } from "../support/hub.js";
import { test as liveTest, login, me, ownNotes, protect } from "../support/live.js";

// Nothing here subscribes, so nothing needs capturing.
const test = liveTest.extend({
  start: ({ prepare }, use) =>
    use(async (sql, collections, { asSuperuser = "", database } = {}) => {
      const app = await prepare(sql);
      await app.database.query(asSuperuser);
      await app.serve({ collections, database: { capture: "off", ...database } });
      await eventually(() => app.readiness()).toMatchObject({ status: 200 });
      return app;
    }),
});

const notes = `${ownNotes} insert into notes values (1, 'u1', 'mine'), (2, 'u2', 'theirs');`;
const everyones = (table, columns, rows) =>
  `create table ${table} (${columns}); ${protect(table, "true")} insert into ${table} values ${rows};`;
const tags = everyones("tags", "id int primary key", "(7)");

const logged = (app, text) =>
  app.server
    .log()
    .split("\n")
    .filter((line) => line.includes(text));

const served = (app, path, who = "u1") =>
  eventually(async () => (await app.get(who, path)).data?.map(({ id }) => id));

// Waits for the collection's `count`th closing, and returns its line of the log.
async function closing(app, name, count = 1, who = "u1") {
  await eventually(() => logged(app, `collection ${name} is closed`)).toHaveLength(count);
  const response = await app.get(who, name);
  expect(response).toMatchObject({ status: 503, error: { code: "COLLECTION_UNAVAILABLE" } });
  expect(response.error.message).not.toMatch(/public|app_owner/);
  return logged(app, `collection ${name} is closed`).at(-1);
}

const mend = (app, line) => app.database.query(/To mend it, run: (.+)/.exec(line)[1]);

// Closed from the start, mended by the logged SQL, closed by a migration, and mended again.
async function closesAndMendsTwice(app, name, migration, cause) {
  for (const round of [1, 2]) {
    const line = await closing(app, name, round);
    expect(line).toMatch(cause);
    await mend(app, line);
    await served(app, name).toEqual([1]);
    await eventually(() => logged(app, `collection ${name} is open again`)).toHaveLength(round);
    if (round === 1) await app.database.query(migration);
  }
}

async function hasInvokerViews(postgres) {
  const [{ server_version_num: version }] = await postgres.query("postgres", "show server_version_num");
  return version >= 150000;
}

describe("a collection closes alone, and the logged SQL opens it", () => {
  const inSchema =
    "create schema own; grant usage on schema own to app_user; alter table notes set schema own";
  const partitioned = `
    create table parts (id int primary key, owner text) partition by range (id);
    create table part partition of parts default; insert into parts values (1, 'u1'), (2, 'u2');
    ${protect("parts", `owner = ${me}`)} ${protect("part", `owner = ${me}`)}`;

  test.for([
    ["row-level security is off", "alter table notes disable row level security", /security off/],
    ["the table is not granted", "revoke select on notes from app_user", /lacks select on/],
    [
      "the key is not granted",
      "revoke select on notes from app_user; grant select (owner) on notes to app_user",
      /lacks select \("id"\)/,
      { hidden: ["body"] },
    ],
    [
      "the schema is not granted",
      "revoke usage on schema own from app_user",
      /usage/,
      { table: "own.notes" },
      inSchema,
    ],
    [
      "the schema of a column's type is not granted",
      "revoke usage on schema kinds from app_user",
      /lacks usage on schema "kinds"/,
      {},
      "create schema kinds; create type kinds.mood as enum ('calm'); alter table notes add moods kinds.mood[]",
    ],
    ["the role owns the table", "alter table notes owner to app_user, no force row level security", /owner/],
    [
      "a partition is named",
      "alter table part disable row level security",
      /partition/,
      { table: "part" },
      partitioned,
    ],
  ])("when %s", async ([, migration, cause, options = {}, more = ""], { start }) => {
    const app = await start(notes + tags + more, { notes: options, tags: {} }, { asSuperuser: migration });
    expect(await app.ids("u1", "tags")).toEqual([7]);
    await closesAndMendsTwice(app, "notes", migration, cause);
    expect(logged(app, "collection tags")).toEqual([]);
  });

  test.for([
    ["is a superuser", "mighty", "alter role mighty superuser", /superuser/],
    ["has BYPASSRLS", "exempt", "alter role exempt bypassrls", /BYPASSRLS/],
    ["is not the login's to take", "apart", `revoke apart from ${login}`, /may not switch/],
    ["does not exist", "absent", "drop owned by absent; drop role absent", /does not exist/],
    [
      "inherits from the owner",
      "heir",
      "grant keeper to heir; alter table notes owner to keeper, no force row level security",
      /rights of the owner/,
      "create role keeper",
    ],
  ])("when the role %s", async ([, role, migration, cause, more = ""], { start }) => {
    const asSuperuser = `create role ${role} role ${login}; grant select on notes to ${role}; ${more}; ${migration}`;
    const app = await start(notes, { notes: {} }, { asSuperuser, database: { role } });
    await closesAndMendsTwice(app, "notes", migration, cause);
  });

  test.for([
    ["reads as its owner", "alter view outer_notes reset (security_invoker)", /outer_notes.+as its owner/],
    [
      "reads a view that does",
      "alter view inner_notes set (security_invoker = off)",
      /inner_notes.+as its owner/,
    ],
    ["reads an unprotected table", "alter table notes disable row level security", /"notes" has row-level/],
    ["does so through a function", "alter table tags disable row level security", /"tags" has row-level/],
    [
      "reads a table that is not granted",
      "revoke select on notes from app_user",
      /lacks select on \S+"notes"/,
    ],
  ])("when a view %s", async ([, migration, cause], { start, postgres }) => {
    const views = `${notes + tags}
      create function first_tag() returns int language sql stable as 'select min(id) from tags';
      create view inner_notes as select id, first_tag() from notes;
      create view outer_notes as select * from inner_notes;`;
    const collections = { shown: { table: "outer_notes", key: ["id"] } };
    if (!(await hasInvokerViews(postgres))) {
      return expect(await closing(await start(views, collections), "shown")).toMatch(/before PostgreSQL 15/);
    }
    const asSuperuser = `alter view inner_notes set (security_invoker);
      alter view outer_notes set (security_invoker = on); ${migration}`;
    await closesAndMendsTwice(await start(views, collections, { asSuperuser }), "shown", migration, cause);
  });

  test("to the one role that lacks a grant", async ({ start }) => {
    const options = { asSuperuser: "revoke select on tags from anon", database: { anon_role: "anon" } };
    const app = await start(tags, { tags: {} }, options);
    const line = await closing(app, "tags", 1, null);
    expect(line).toContain("closed to role anon");
    expect(await app.ids("u1", "tags")).toEqual([7]);
    await mend(app, line);
    await served(app, "tags", null).toEqual([7]);
  });
});

describe("a collection is closed, with the cause in the log", () => {
  test("while its table is missing", async ({ start }) => {
    const app = await start("", { notes: {} });
    expect(await closing(app, "notes")).toContain("no table or view 'notes'");
    await app.sql(notes);
    await served(app, "notes").toEqual([1]);
    await app.sql("alter table notes rename to memos");
    await closing(app, "notes", 2);
    await app.sql("alter table memos rename to notes");
    await served(app, "notes").toEqual([1]);
  });

  test("while a hidden column has another name", async ({ start }) => {
    const app = await start(notes, { notes: { hidden: ["body"] } });
    await app.sql("alter table notes rename body to secret");
    expect(await closing(app, "notes")).toContain('hidden names "body"');
    await app.sql("alter table notes rename secret to body");
    await eventually(() => app.get("u1", "notes/1")).toEqual({
      status: 200,
      id: 1,
      owner: "u1",
      done: false,
    });
  });

  test("when its settings do not fit, or its kind cannot be protected", async ({ start }) => {
    const cases = {
      hidden_key: [{ table: "notes", hidden: ["id"] }, 'key column "id" is hidden'],
      unknown_key: [{ table: "notes", key: ["nr"] }, 'key names "nr"'],
      keyless_view: [{ table: "listed", open: true }, "key must name"],
      twins: [{ naming: "camel" }, '"sent_at" and "sentAt" would both be the field sentAt'],
      frozen: [{ key: ["id"] }, "only open = true can serve it"],
      remote: [{}, "only open = true can serve it"],
    };
    const app = await start(
      `${notes} ${everyones("twins", 'sent_at int, "sentAt" int', "(1, 2)")}
       create view listed as select id from notes; create materialized view frozen as select id from notes`,
      Object.fromEntries(Object.entries(cases).map(([name, [options]]) => [name, options])),
      {
        asSuperuser: `create foreign data wrapper idle; create server nowhere foreign data wrapper idle;
          create foreign table remote (id int) server nowhere; grant select on remote to app_user`,
      },
    );
    for (const [name, [, cause]] of Object.entries(cases)) expect(await closing(app, name)).toContain(cause);
  });

  test("when there is no role and the login is a superuser, unless it is open", async ({ prepare }) => {
    const app = await prepare(notes);
    const database = { url: app.database.url("postgres"), role: undefined, capture: "off" };
    await app.serve({ database, collections: { notes: {}, all: { table: "notes", open: true } } });
    expect(await closing(app, "notes")).toContain("set database.role");
    expect(await app.ids("u1", "all")).toEqual([2, 1]);
  });
});

test("a read right after a migration, before any poll, gets nothing from an exposed view", async ({
  start,
  postgres,
}) => {
  const app = await start(
    `${notes} create table bare as table notes;
     create view inner_notes as select id from notes; create view outer_notes as table inner_notes`,
    { shown: { table: "outer_notes", key: ["id"] } },
  );
  if (!(await hasInvokerViews(postgres))) return closing(app, "shown");
  const innerOver = (table) =>
    `create or replace view inner_notes with (security_invoker) as select id from ${table}`;
  await app.sql("alter view outer_notes set (security_invoker)");
  for (const migration of ["alter view inner_notes reset (security_invoker)", innerOver("bare")]) {
    await app.sql(innerOver("notes"));
    await served(app, "shown").toEqual([1]);
    await app.sql(migration);
    expect(await app.get("u1", "shown")).toMatchObject({ status: 503 });
  }
});

test("open serves tables, views and materialized views that nothing protects", async ({ start }) => {
  const open = { open: true, key: ["id"] };
  const app = await start(
    `create table bare (id int); insert into bare values (1);
     create view listed as table bare; create materialized view frozen as table bare`,
    { bare: open, listed: open, frozen: open },
  );
  for (const name of ["bare", "listed", "frozen"]) expect(await app.ids("u1", name)).toEqual([1]);
});

test("a table's name is taken literally, and found through the login's search path", async ({ start }) => {
  const odd = `"Odd 'one' ""x"""`;
  const app = await start(
    `create schema "Front"; grant usage on schema "Front" to app_user;
     ${tags} ${everyones(`"Front".${odd}`, "id int primary key", "(1)")}
     grant select on "Front".${odd} to app_user`,
    { odd: { table: `Odd 'one' "x"` }, tags: {}, fixed: { table: "public.tags" } },
    {
      asSuperuser: `do $$ begin execute format(
        'alter role ${login} in database %I set search_path = "Front", public', current_database()); end $$`,
    },
  );
  expect(await app.ids("u1", "odd")).toEqual([1]);
  expect(await app.ids("u1", "tags")).toEqual([7]);
  await app.sql(
    `${everyones('"Front".tags', "id int primary key", "(8)")} grant select on "Front".tags to app_user`,
  );
  await served(app, "tags").toEqual([8]);
  expect(await app.ids("u1", "fixed")).toEqual([7]);
});

test("a migration that holds one table's lock hides no change to another, and is no outage", async ({
  start,
}) => {
  const app = await start(notes + tags, { notes: {}, tags: {} });
  const migration = await app.session();
  await migration.query("begin; lock table notes");
  await app.sql("alter table tags add label text default 'new'");
  await eventually(() => app.get("u1", "tags/7")).toMatchObject({ label: "new" });
  expect(await app.readiness()).toMatchObject({ status: 200 });
});

test("a malformed URL's password stays out of the log and /readyz", async ({ prepare, postgres }) => {
  const app = await prepare("");
  const url = `postgres://${login}:sesame%zz@127.0.0.1:${postgres.port}/${app.database.name}`;
  await app.serve({ database: { url, capture: "off" }, collections: { notes: {} } });
  await eventually(() => app.server.log()).toContain("percent-encode");
  expect(app.server.log() + (await app.readiness()).body).not.toContain("sesame");
});

describe("relations", () => {
  const schema = [
    everyones("users", "id int primary key, boss int references users", "(1, null), (2, 1)"),
    everyones("profiles", "id int primary key, user_id int unique references users", "(10, 1)"),
    everyones("teams", "id int primary key, lead int references users, home_town text", "(20, 1, 'Oslo')"),
    everyones(
      "tasks",
      `id int primary key, team text, team_id int references teams,
       author_id int references users, last_editor_id int references users`,
      "(30, 'label', 20, 1, 2)",
    ),
    everyones("labels", "id int primary key", "(40)"),
    everyones(
      "task_labels",
      "task_id int references tasks, label_id int references labels, unique (task_id, label_id)",
      "(30, 40)",
    ),
    everyones(
      "members",
      "team_id int references teams, user_id int references users, primary key (team_id, user_id)",
      "(20, 2)",
    ),
    everyones(
      "follows",
      "fan_id int references users, idol_id int references users, primary key (fan_id, idol_id)",
      "(2, 1)",
    ),
  ].join("");
  const all = { users: {}, profiles: {}, teams: {}, tasks: {}, labels: {} };

  // Each relation of a row, with the id or ids that it leads to.
  async function related(app, path) {
    const row = Object.entries(await app.get("u1", `${path}?include=*`));
    const ids = (value) => (Array.isArray(value) ? value.map(ids) : value.id);
    return Object.fromEntries(
      row.filter(([, value]) => value instanceof Object).map(([name, value]) => [name, ids(value)]),
    );
  }

  test("are named after columns and collections, and more fully where names would clash", async ({
    start,
  }) => {
    const app = await start(schema, all);
    expect(await related(app, "tasks/30")).toEqual({
      team_teams: 20,
      author: 1,
      last_editor: 2,
      labels: [40],
    });
    expect(await related(app, "teams/20")).toEqual({ users: 1, tasks: [30], users_via_members: [2] });
    expect(await related(app, "users/1")).toEqual({
      users_by_boss: [2],
      profiles: 10,
      teams: [20],
      teams_via_members: [],
      tasks_by_author: [30],
      tasks_by_last_editor: [],
      users_via_follows_fan: [2],
      users_via_follows_idol: [],
    });
    expect(await related(app, "users/2")).toMatchObject({ boss_users: 1, users_via_follows_idol: [1] });
  });

  test("follow camel naming, and pass over no hidden column and to no unlisted table", async ({ start }) => {
    const app = await start(schema, {
      users: {},
      teams: { naming: "camel" },
      tasks: { naming: "camel", hidden: ["author_id"] },
    });
    expect(await related(app, "tasks/30")).toEqual({ teamTeams: 20, lastEditor: 2 });
    expect(await app.get("u1", "teams/20?include=usersViaMembers")).toMatchObject({
      homeTown: "Oslo",
      usersViaMembers: [{ id: 2 }],
    });
    expect(Object.keys(await related(app, "users/1")).filter((name) => name.startsWith("tasks"))).toEqual([
      "tasks",
    ]);
  });

  test("last only while their target and junction are safe to read, and keep their names", async ({
    start,
  }) => {
    const app = await start(schema, all);
    for (const [migration, undo] of [
      [
        "alter table task_labels disable row level security",
        "alter table task_labels enable row level security",
      ],
      ["revoke select on task_labels from app_user", "grant select on task_labels to app_user"],
      ["alter table labels disable row level security", "alter table labels enable row level security"],
      [
        "alter table task_labels drop constraint task_labels_task_id_label_id_key",
        "create unique index on task_labels (label_id, task_id)",
      ],
    ]) {
      await app.sql(migration);
      await eventually(() => app.get("u1", "tasks/30?include=labels")).toMatchObject({
        error: { code: "UNKNOWN_RELATION" },
      });
      await app.sql(undo);
      await eventually(() => related(app, "tasks/30")).toMatchObject({ labels: [40] });
    }
    await app.sql("alter table members disable row level security");
    await eventually(() => related(app, "teams/20")).toEqual({ users: 1, tasks: [30] });
  });

  test("cross an unprotected junction that is an open collection", async ({ start }) => {
    const asSuperuser = "alter table task_labels disable row level security";
    const app = await start(schema, { tasks: {}, labels: {}, task_labels: { open: true } }, { asSuperuser });
    expect(await app.ids("u1", "labels/40/tasks")).toEqual([30]);
  });
});
