import { describe, expect } from "vitest";
import { eventually, range } from "../support/hub.js";
import {
  everShown,
  failure,
  login,
  me,
  notesWhere,
  ownNotes,
  protect,
  shown,
  test,
} from "../support/live.js";
import { user } from "../support/tokens.js";

const numbers = range(1, 8);
const oneNoteEach = "insert into notes select n, 'u' || n, 'first' from generate_series(1, 8) n;";
const smallPool = { database: { pool_size: 4 } };

// Eight users take turns on four connections, often enough for PostgreSQL to settle on cached plans.
async function expectUsersApart(app) {
  const watchers = await Promise.all(numbers.map((n) => app.watch(`u${n}`, "notes")));
  for (const round of range(1, 7)) {
    await app.sql(`update notes set body = 'round ${round}'`);
    const reads = await Promise.all(numbers.map((n) => app.ids(`u${n}`, "notes")));
    expect(reads).toEqual(numbers.map((n) => [n]));
    await Promise.all(
      watchers.map((watcher) => shown(watcher, (row) => row.body).toEqual([`round ${round}`])),
    );
  }
  for (const n of numbers) {
    expect(everShown(watchers[n - 1], "id")).toEqual([n]);
    expect(watchers[n - 1].frames.map(({ meta }) => meta.total).filter((total) => total !== 1)).toEqual([]);
  }
}

describe("users who share connections stay apart", () => {
  const immutableUid = `create function frozen_uid() returns text language sql immutable as $$ select ${me} $$;`;
  const remembering = (isLocal) => `
    create function remembered_uid() returns text language sql as $$
      select coalesce(nullif(current_setting('memo.uid', true), ''), set_config('memo.uid', ${me}, ${isLocal})) $$;
    ${notesWhere("owner = remembered_uid()")}`;

  test.for([
    ["the policy looks the identity up once per statement", notesWhere(`owner = (select ${me})`)],
    ["a function is wrongly IMMUTABLE", immutableUid + notesWhere("owner = frozen_uid()")],
    [
      "PL/pgSQL calls such a function",
      `${immutableUid}
       create function is_mine(who text) returns boolean language plpgsql stable
         as $$ begin return who = frozen_uid(); end $$;
       ${notesWhere("is_mine(owner)")}`,
    ],
    [
      "such a function is in the policy of a table that the policy reads",
      `${immutableUid}
       create table people as select 'u' || n as uid from generate_series(1, 8) n;
       ${protect("people", "uid = frozen_uid()")}
       ${notesWhere("owner in (select uid from people)")}`,
    ],
    ["a function remembers the user for the connection", remembering(false)],
    ["a function remembers the user for the transaction", remembering(true)],
  ])("when %s", async ([, sql], { live }) => {
    await expectUsersApart(await live(sql + oneNoteEach, smallPool));
  });

  test("when another table's policy leaves a role behind on the connection", async ({ live }) => {
    const app = await live(
      `${notesWhere(`owner = ${me} or current_setting('app.user_roles', true) = 'admin'`)} ${oneNoteEach}
       create function promote() returns boolean language sql
         as $$ select set_config('app.user_roles', 'admin', false) is not null $$;
       create table audits (id int primary key); insert into audits values (1);
       ${protect("audits", "promote()")}`,
      { ...smallPool, collections: { notes: {}, audits: {} } },
    );
    const auditing = app.keepDoing(async () => expect(await app.ids("u1", "audits")).toEqual([1]));
    await expectUsersApart(app);
    await auditing.stop();
  });

  test("when they share a uid but not their claims", async ({ live }) => {
    const app = await live(notesWhere("owner = current_setting('app.jwt')::jsonb ->> 'org'") + oneNoteEach);
    const watchers = await Promise.all(["u2", "u3"].map((org) => app.watch({ sub: "u1", org }, "notes")));
    await app.sql("insert into notes values (20, 'u2'), (30, 'u3')");
    await shown(watchers[0]).toEqual([20, 2]);
    await shown(watchers[1]).toEqual([30, 3]);
  });
});

describe("no row leaks when row-level security stops binding", () => {
  test.for([
    [
      "it is switched off",
      "alter table notes disable row level security",
      "alter table notes enable row level security",
    ],
    [
      "the readers' role becomes the owner",
      "alter table notes owner to app_user",
      `alter table notes owner to ${login}; grant select on notes to app_user`,
    ],
    ["the readers' role may bypass it", "alter role app_user bypassrls", "alter role app_user nobypassrls"],
  ])("because %s, under load", async ([, spoil, mend], { live, onTestFinished }) => {
    const app = await live(ownNotes + oneNoteEach);
    const admin = await app.session("postgres");
    onTestFinished(() => admin.query(mend));
    const watcher = await app.watch("u1", "notes");
    const counter = await app.watch("u1", { path: "notes", countOnly: true });
    await shown(watcher).toEqual([1]);
    const writer = await app.session("postgres");
    const writing = app.keepDoing((n) => writer.query(`update notes set body = '${n}'`));
    const outcomes = [];
    const reading = app.keepDoing(async () => {
      const { status, data, error } = await app.get("u1", "notes");
      outcomes.push(error ? `status ${status}` : `rows ${data.map(({ id }) => id)}`);
    });
    const [served, refused] = ["rows 1", "status 503"];
    const readsCome = (outcome) => {
      const earlier = outcomes.length;
      return eventually(() => outcomes.slice(earlier)).toContain(outcome);
    };
    await readsCome(served);

    // The first changes are too brief for the server to learn of them from the catalog. ALTER ROLE waits for no
    // reader and leaves no trace that a login can see, so one that is undone during a read cannot be noticed.
    const flickers = spoil.startsWith("alter table") ? 20 : 0;
    for (const _ of range(1, flickers)) {
      for (const sql of [spoil, mend]) await admin.query(`begin; ${sql}; commit; select pg_sleep(0.004)`);
    }
    await admin.query(spoil);
    await failure(watcher);
    await readsCome(refused);
    await admin.query(mend);
    await readsCome(served);
    await reading.stop();
    expect(new Set(outcomes)).toEqual(new Set([served, refused]));
    await shown(watcher, (row) => row.body).toEqual([`${await writing.stop()}`]);
    expect(everShown(watcher, "owner")).toEqual(["u1"]);
    await eventually(() => counter.frames.at(-1)?.meta?.total).toBe(1);
    expect(counter.frames.filter(({ meta }) => meta?.total > 1)).toEqual([]);
  });

  test("because a partition is read directly", async ({ live }) => {
    const app = await live(
      `create table notes (id int primary key, owner text) partition by range (id);
       create table low_notes partition of notes for values from (0) to (100);
       ${protect("notes", `owner = ${me}`)}
       insert into notes values (1, 'u1'), (2, 'u2')`,
      { collections: { notes: {}, low_notes: {} } },
    );
    expect(await app.ids("u1", "notes")).toEqual([1]);
    await failure(await app.watch("u1", "low_notes"));
  });
});

test("policies read the identity through fanlight.uid(), roles() and jwt()", async ({ live }) => {
  const app = await live(notesWhere("false") + oneNoteEach);
  await eventually(() => app.sql("select from pg_proc where proname = 'jwt'")).toHaveLength(1);
  await app.sql(`
    create policy owners on notes using (owner = fanlight.uid());
    create policy editors on notes using (id = 7 and fanlight.roles()::text like '%editor%');
    create policy patrons on notes using (id = 8 and fanlight.jwt() ->> 'plan' = 'gold')`);
  await shown(await app.watch("u1", "notes")).toEqual([1]);
  await shown(await app.watch({ sub: "u2", roles: ["clerk", "editor"] }, "notes")).toEqual([7, 2]);
  await shown(await app.watch({ sub: "u3", plan: "gold" }, "notes")).toEqual([8, 3]);
  expect(await app.sql("select fanlight.uid()")).toEqual([{ uid: null }]);
});

test('a token with channel lists reaches tables only with "data": true', async ({ live }) => {
  const app = await live(ownNotes + oneNoteEach);
  expect(await app.get(user("u1"), "notes")).toMatchObject({ status: 403, error: { code: "FORBIDDEN" } });
  const refused = await app.watch(user("u1"), "notes");
  expect((await refused.next()).payload.error.code).toBe("FORBIDDEN");

  const allowed = { ...user("u1"), data: true };
  expect(await app.ids(allowed, "notes")).toEqual([1]);
  await shown(await app.watch(allowed, "notes")).toEqual([1]);
});

test("without an anon_role a visitor reaches no table, even one that shows everything", async ({ live }) => {
  const app = await live(notesWhere("true") + oneNoteEach, { rebase: { require_auth: false } });
  expect(await app.get(undefined, "notes")).toMatchObject({ status: 401, error: { code: "UNAUTHORIZED" } });
  const refused = await app.watch(undefined, "notes");
  expect((await refused.next()).payload.error.code).toBe("UNAUTHORIZED");
});

// Row 2 is hidden before the migration and after it, but not by the new policy over the old rows.
test.for([
  ["adds a column", "alter table notes add shared boolean default true", "shared = false", "shared"],
  ["changes only rows and a policy", "", "done = true", "not done"],
])(
  "a read that waited for a migration which %s mixes no old rows with new rules",
  async (steps, { live }) => {
    const [, alteration, hiding, condition] = steps;
    const app = await live(`${ownNotes} insert into notes values (1, 'u1'), (2, 'u2')`);
    await shown(await app.watch("u1", "notes")).toEqual([1]);
    const migrator = await app.session();
    await migrator.query(`begin; ${alteration}; update notes set ${hiding} where id = 2;
    alter policy readers on notes using (${condition})`);

    const response = app.ids("u1", "notes");
    const watcher = await app.watch("u1", { path: "notes", limit: 5 });
    const waitingReads = `select from pg_stat_activity where wait_event = 'relation' and query ilike '%order by%'`;
    await eventually(async () => (await app.sql(waitingReads)).length).toBeGreaterThanOrEqual(2);
    await migrator.query("commit");
    await shown(watcher).toEqual([1]);
    expect({ rest: await response, live: everShown(watcher, "id") }).toEqual({ rest: [1], live: [1] });
  },
);

test("a setting that one table's policy leaves behind does not reach another table's", async ({ live }) => {
  const app = await live(
    `create function who() returns text language sql as $$ select set_config('app.tenant', ${me}, false) $$;
     ${notesWhere("owner = who()")} insert into notes values (1, 'u1');
     create table other (id int primary key, owner text); insert into other values (1, 'u1'), (2, 'u2');
     ${protect("other", `owner = coalesce(nullif(current_setting('app.tenant', true), ''), ${me})`)}`,
    { collections: { notes: {}, other: {} } },
  );
  expect(await app.ids("u1", "notes")).toEqual([1]);
  expect(await app.ids("u2", "other")).toEqual([2]);
});
