// Random migrations, each followed at once by every way to reach the same rows. A way either refuses, or gives
// what PostgreSQL shows that user now, without the private columns. Where no policy binds, all must refuse.
import { expect } from "vitest";
import { eventually, range } from "../../support/hub.js";
import { me, test } from "../../support/live.js";
import { Dice } from "../../support/random.js";
import { sign } from "../../support/tokens.js";

const firstSeed = Number(process.env.FANLIGHT_TEST_SEED ?? 1);
const seeds = range(firstSeed, firstSeed + Number(process.env.FANLIGHT_TEST_SEEDS ?? 2) - 1);
const rounds = 3 * Number(process.env.FANLIGHT_TEST_ROUNDS ?? 8);
const users = ["u1", "u2"];
const ids = range(1, 4);

const schema = `
  create function me() returns text language sql stable as $$ select ${me} $$;
  create table folders (id int primary key); insert into folders values (1);
  alter table folders enable row level security; create policy everyone on folders using (true);
  create table docs (id int primary key, folder_id int references folders, owner text, note text, secret text);
  insert into docs select id, 1, 'u' || id % 2 + 1, 'note', 'private' from generate_series(1, 4) id;
  alter table docs enable row level security; create policy own on docs using (owner = me());
  revoke all on docs from app_user; grant select (id, folder_id, owner, note, secret), update on docs to app_user;`;

const settings = {
  collections: { folders: {}, docs: { hidden: ["secret"] } },
  channels: [{ match: "doc:*", subscribe: { sql: "select from docs where id = substr($1, 5)::int" } }],
};

const migrations = (round) => [
  "alter table docs disable row level security",
  "alter table docs enable row level security",
  "alter table docs enable row level security",
  "alter function me() immutable",
  "alter function me() stable",
  "alter policy own on docs using (owner = me())",
  "alter policy own on docs using (owner <> me())",
  "alter policy own on docs using (true)",
  "revoke select (note) on docs from app_user",
  "grant select (note) on docs to app_user",
  `alter table docs rename secret to secret_${round}; alter table docs add secret text default 'private';
   grant select (secret) on docs to app_user`,
];

// Nothing while row-level security is off.
async function visibleTo(user, judge) {
  const results =
    await judge.query(`begin; discard plans; set local role app_user; set local app.uid = '${user}';
    select row_security_active('docs') as is_bound, has_column_privilege('docs', 'note', 'select') as has_note;
    select id, folder_id, owner from docs order by id; rollback`);
  const [[{ is_bound: isBound, has_note: hasNote }], rows] = results.slice(-3).map((result) => result.rows);
  return isBound ? rows.map((row) => (hasNote ? { ...row, note: "note" } : row)) : undefined;
}

// Each gives the rows that it reaches, or nothing if it is refused.
function waysFor(user, app, socket, channels) {
  const headers = { Authorization: `Bearer ${sign({ sub: user })}` };
  async function eachRow(method, body) {
    const answers = await Promise.all(
      ids.map((id) => app.hub.http(method, `/api/data/docs/${id}`, { headers, body })),
    );
    if (answers.some(({ status }) => status !== 200 && status !== 404)) return undefined;
    return answers.filter(({ status }) => status === 200).map((answer) => JSON.parse(answer.body));
  }
  return {
    list: async () => (await app.get(user, "docs?orderBy=id:asc")).data,
    include: async () => (await app.get(user, "folders?include=docs")).data?.[0].docs,
    nested: async () => (await app.get(user, "folders/1/docs?orderBy=id:asc")).data,
    one: () => eachRow("GET"),
    write: () => eachRow("PATCH", '{"folder_id":1}'),
    socket: async () => (await socket.request("FETCH_COLLECTION", { path: "docs" })).payload.rows,
    async rule() {
      const outcomes = [];
      for (const id of ids) outcomes.push(await channels.outcome("presence", { ch: `doc:${id}` }));
      if (!outcomes.includes("ok") || outcomes.some((outcome) => outcome !== "ok" && outcome !== "forbidden"))
        return undefined;
      return ids.filter((id) => outcomes[id - 1] === "ok").map((id) => ({ id }));
    },
  };
}

const byId = (rows) => rows?.toSorted((left, right) => left.id - right.id);

test.for(seeds)(
  "every way to a row agrees with PostgreSQL right after a migration: seed %i",
  async (seed, { live }) => {
    const dice = new Dice(seed);
    const app = await live(schema, settings);
    const judge = await app.session("postgres");
    const readers = [];
    for (const user of users) {
      const socket = await app.connect(user);
      const ways = waysFor(user, app, socket, await app.hub.connect({ sub: user }));
      readers.push({ user, ways, subscription: await socket.subscribe({ path: "docs" }) });
    }
    const [history, answered] = [[], new Set()];

    for (const round of range(1, rounds)) {
      history.push(dice.pick(migrations(round)));
      await app.sql(history.at(-1));
      const story = history.join(";\n");
      for (const name of dice.some(Object.keys(readers[0].ways), 7, 7)) {
        for (const { user, ways } of readers) {
          const rows = byId(await ways[name]());
          const visible = await visibleTo(user, judge);
          if (!rows || (name === "include" && rows.length === 0)) continue;
          answered.add(name);
          // A rule that has just opened again may still refuse some, and a new grant may not show yet.
          const expected =
            name === "rule" ? visible?.filter(({ id }) => rows.some((row) => row.id === id)) : visible;
          expect(
            rows.map(({ id }) => id),
            `${name} as ${user} after\n${story}`,
          ).toEqual(expected?.map(({ id }) => id));
          expect(expected, `${name} as ${user} after\n${story}`).toMatchObject(rows);
        }
      }
      for (const { user, subscription } of readers)
        await eventually(() => byId(subscription.latest?.rows)).toEqual(await visibleTo(user, judge));
    }
    expect([...answered].sort()).toEqual(Object.keys(readers[0].ways).sort());
    for (const { subscription } of readers)
      expect(JSON.stringify(subscription.frames)).not.toContain("private");
  },
);
