// Reads that wait for a database connection share a transaction, and each caller gets what it would get alone.
import { expect } from "vitest";
import { eventually, range } from "../support/hub.js";
import { login, me, notesWhere, test } from "../support/live.js";
import { startRelay } from "../support/relay.js";

const crowdSize = 20;

// Any number of users can have notes, since a user's name says which they are: u7 has those with id % 5 = 2.
const ownFifth = `id % 5 = substr(${me}, 2)::int % 5`;
const idsOf = (user) => range(1, 10).filter((id) => id % 5 === user % 5);

// The database is far away and two sessions serve requests, so most of a crowd's reads have to wait.
const crowded = test.extend({
  start: ({ prepare, postgres, onTestFinished }, use) =>
    use(async (sql, settings = {}) => {
      const app = await prepare(`${sql}; insert into notes select generate_series(1, 10)`);
      const relay = await startRelay(postgres.port);
      relay.delay = () => 10;
      const url = new URL(app.database.url(login));
      url.port = relay.port;
      onTestFinished(() => relay.stop());
      const database = { url: url.href, pool_size: 6, capture: "off", ...settings };
      await app.serve({ collections: { notes: {} }, database });
      await eventually(() => app.readiness()).toMatchObject({ status: 200 });
      return app;
    }),
});

// Always new users, since one whom a busy machine has made to seem slow reads alone for a while.
let lastUser = 0;
const newUsers = () => range(1, crowdSize).map(() => ++lastUser);

// The same goes for a statement, so each crowd adds another number of conditions that every note meets.
const newConditions = () => "&id=neq.0".repeat((lastUser / crowdSize) % 20);

const sharedReads = async (app) => (await app.hub.metrics()).fanlight_database_shared_reads_total;

async function expectOwnNotes(app, user) {
  const { data, meta } = await app.get(`u${user}`, `notes?orderBy=id&limit=2${newConditions()}`);
  expect({ ids: data.map(({ id }) => id), total: meta.total }).toEqual({ ids: idsOf(user), total: 2 });
}

// Unlike `eventually`, this does not try again after a wrong answer.
async function repeatUntil(isDone, ask) {
  while (!(await isDone())) await ask();
}

crowded("each user gets their own rows and total from a shared transaction", async ({ start }) => {
  const app = await start(notesWhere(ownFifth));
  await repeatUntil(
    async () => (await sharedReads(app)) > 0,
    () => Promise.all(newUsers().map((user) => expectOwnNotes(app, user))),
  );
});

crowded("each database role keeps its own policies", async ({ start }) => {
  const app = await start(
    `${notesWhere(`current_user = 'app_user' and ${ownFifth}`)}
    create policy first on notes for select to staff using (id = 1)`,
    { role_claim: "role", allowed_roles: ["staff"] },
  );
  const expectStaffNote = async (user) =>
    expect(
      await app.ids({ sub: `u${user}`, role: "staff" }, `notes?orderBy=id&limit=2${newConditions()}`),
    ).toEqual([1]);
  await repeatUntil(
    async () => (await sharedReads(app)) > 0,
    () => Promise.all(newUsers().flatMap((user) => [expectOwnNotes(app, user), expectStaffNote(user)])),
  );
});

crowded(
  "a read that fails in a shared transaction fails only its own caller",
  async ({ start, postgres }) => {
    const app = await start(notesWhere(ownFifth));
    // Only a read that failed in company is made a second time.
    let isRepeated = false;
    await repeatUntil(
      () => isRepeated,
      async () => {
        const users = newUsers();
        const name = `bad${lastUser}`;
        const ask = async (user) =>
          (await app.ids(`u${user}`, `notes?id=eq.${idsOf(user)[0]}&count=none${newConditions()}`))[0];
        const [before, { error }, after] = await Promise.all([
          Promise.all(users.slice(0, 10).map(ask)),
          app.get(`u${name}`, `notes?id=eq.1&count=none${newConditions()}`),
          Promise.all(users.slice(10).map(ask)),
        ]);
        expect(error).toBeDefined();
        expect([...before, ...after]).toEqual(users.map((user) => idsOf(user)[0]));
        isRepeated = postgres.log().split(`type integer: "${name}"`).length > 2;
      },
    );
  },
);

crowded("a read that is too slow to share gets its answer alone", async ({ start, postgres }) => {
  const slowly = "(select count(*) from generate_series(1, 1000000)) > 0";
  const app = await start(notesWhere(`${ownFifth} and (${me} not like 'u0%' or ${slowly})`));
  const logged = postgres.log().length;
  await repeatUntil(
    () => postgres.log().includes("statement timeout", logged),
    () => Promise.all(newUsers().map((user, place) => expectOwnNotes(app, place === 10 ? `0${user}` : user))),
  );
});

crowded("reads share no transaction if a policy's function leaves a setting behind", async ({ start }) => {
  const app = await start(`
    create function remembered_user() returns text language sql as $$
      select coalesce(nullif(current_setting('app.seen', true), ''), set_config('app.seen', ${me}, true)) $$;
    ${notesWhere("id % 5 = substr(remembered_user(), 2)::int % 5")}`);
  for (const _ of range(1, 2)) await Promise.all(newUsers().map((user) => expectOwnNotes(app, user)));
  expect(await sharedReads(app)).toBe(0);
});
