// Which columns a collection serves, and how a reload changes that.
import { describe, expect } from "vitest";
import { run } from "../cli/run.js";
import { eventually } from "../support/hub.js";
import { everShown, login, newestFrame, protect, shown, test } from "../support/live.js";
import { sign } from "../support/tokens.js";

const staff = `
  create table teams (id int primary key, name text); insert into teams values (1, 'red');
  create table staff (id int primary key, name text, salary int, team_id int references teams);
  insert into staff values (1, 'Ada', 99000, 1);
  ${protect("teams", "true")}
  alter table staff enable row level security; create policy everyone on staff using (true);`;

const granting = (grants) => `${staff} revoke select on staff from app_user, anon; ${grants}`;
const rowsOf = async (app, who, path) => (await app.get(who, path)).data;

const patch = (app, path, fields) =>
  app.hub.http("PATCH", `/api/data/${path}`, {
    headers: { Authorization: `Bearer ${sign({ sub: "u1" })}` },
    body: JSON.stringify(fields),
  });

const reload = (app, collections, database) =>
  app.server.reload({
    collections,
    database: { url: app.database.url(login), role: "app_user", ...database },
    live: { recheck_interval: "30s" },
  });

describe("a column that the role is not granted", () => {
  const grants = `grant select (id, name, team_id), update (name) on staff to app_user;
    grant select (id) on staff to anon;`;
  const settings = { collections: { staff: {}, teams: {} }, database: { anon_role: "anon" } };

  test("is left out for that role alone, in reads, includes, live queries and writes", async ({ live }) => {
    const app = await live(granting(grants), settings);
    const [mine, visitors] = [await app.watch("u1", "staff"), await app.watch(undefined, "staff")];
    expect(await rowsOf(app, "u1", "staff")).toEqual([{ id: 1, name: "Ada", team_id: 1 }]);
    expect(await rowsOf(app, undefined, "staff?include=*")).toEqual([{ id: 1 }]);
    expect((await rowsOf(app, "u1", "teams?include=staff"))[0].staff).toEqual([
      { id: 1, name: "Ada", team_id: 1 },
    ]);
    for (const path of ["staff?name=Ada", "staff?orderBy=name", "staff?fields=name", "teams?include=staff"])
      expect((await app.get(undefined, path)).status, path).toBe(400);
    expect((await app.get("u1", "staff?salary=gt.5")).status).toBe(400);

    const written = await patch(app, "staff/1", { name: "Grace" });
    expect(JSON.parse(written.body)).toEqual({ id: 1, name: "Grace", team_id: 1 });
    await app.sql("insert into staff values (2, 'Alan', 1, 1)");
    await shown(mine, (row) => Object.keys(row).join()).toEqual(["id,name,team_id", "id,name,team_id"]);
    await shown(visitors, (row) => Object.keys(row).join()).toEqual(["id", "id"]);
  });

  test("comes and goes with its grant", async ({ live }) => {
    const app = await live(granting(grants), settings);
    const subscription = await app.watch("u1", "staff");
    await app.sql("grant select (salary) on staff to app_user");
    await shown(subscription, (row) => row.salary).toEqual([99000]);
    await app.sql("revoke select (salary) on staff from app_user");
    expect(await rowsOf(app, "u1", "staff")).toEqual([{ id: 1, name: "Ada", team_id: 1 }]);
    await shown(subscription, (row) => "salary" in row).toEqual([false]);
  });

  test("is in no advice, even to a role that has no grant at all", async ({ live }) => {
    const app = await live(granting("grant select (id, name) on staff to app_user"), settings);
    const { stdout } = await run(["check", app.server.configPath]);
    expect(stdout).toContain('grant select ("id", "name") on "public"."staff" to "anon";');
    expect(stdout + app.server.log()).not.toContain("salary");
  });
});

describe("columns", () => {
  test("keeps out what a migration adds, and survives what it drops", async ({ live }) => {
    const collections = { staff: { columns: ["id", "name", "team_id"], hidden: ["gone"] } };
    const app = await live(`${staff} grant update on staff to app_user`, { collections });
    await app.sql("alter table staff add is_admin boolean, drop team_id");
    await eventually(() => app.server.log()).toContain('columns names "team_id", which');
    expect(await rowsOf(app, "u1", "staff")).toEqual([{ id: 1, name: "Ada" }]);
    expect((await patch(app, "staff/1", { is_admin: true })).body).toContain("UNKNOWN_FIELD");
  });

  test("must have the key", async ({ live }) => {
    const app = await live(staff, { collections: { staff: { columns: ["name"] } } });
    expect((await app.get("u1", "staff")).status).toBe(503);
    expect(app.server.log()).toContain('its key column "id" is not in columns');
  });
});

describe("a hidden column", () => {
  const settings = { collections: { staff: { hidden: ["salary"] } } };
  const reuseName = "alter table staff rename salary to old_salary; alter table staff add salary text";
  const visible = [{ id: 1, name: "Ada", team_id: 1 }];
  const recorded = (app) =>
    eventually(() => app.sql("select column_name from fanlight.hidden_columns order by 1").catch(() => []));

  test("stays hidden through a rename", async ({ live }) => {
    const app = await live(staff, settings);
    const subscription = await app.watch("u1", "staff");
    await app.sql(`${reuseName}; update staff set name = 'Grace'`);
    await shown(subscription, (row) => row.name).toEqual(["Grace"]);
    expect(everShown(subscription, "old_salary")).toEqual([undefined]);
  });

  test("is not served under a name that it takes from a served one", async ({ live }) => {
    const app = await live(`${staff} alter table staff add grade int`, settings);
    await app.sql(`alter table staff drop grade; alter table staff rename salary to grade;
      alter table staff add salary int`);
    expect(await rowsOf(app, "u1", "staff")).toEqual(visible);
  });

  test("stays hidden when the setting follows a later rename", async ({ live }) => {
    const app = await live(staff, settings);
    await app.sql(reuseName);
    await eventually(() => app.server.log()).toContain(
      '"old_salary" stays hidden because it was once "salary"',
    );
    await app.sql("alter table staff rename salary to pay");
    await reload(app, { staff: { hidden: ["pay"] } });
    expect(await rowsOf(app, "u1", "staff")).toEqual(visible);
  });

  test("stays hidden for a server that starts after the rename", async ({ live }) => {
    const app = await live(staff, settings);
    await recorded(app).toEqual([{ column_name: "salary" }]);
    await app.sql(reuseName);
    expect(await rowsOf(await app.sibling(settings), "u1", "staff")).toEqual(visible);
  });

  test("stays hidden when the table is made anew, as by a restore", async ({ live }) => {
    const app = await live(staff, settings);
    await app.sql(reuseName);
    await recorded(app).toEqual([
      { column_name: "old_salary" },
      { column_name: "salary" },
      { column_name: "salary" },
    ]);
    await app.sql(`create table copy as select salary, old_salary, id, name, team_id from staff; drop table staff;
      alter table copy rename to staff; alter table staff add primary key (id); ${protect("staff", "true")}`);
    expect(await rowsOf(await app.sibling(settings), "u1", "staff")).toEqual(visible);
  });
});

test("a reload adds, narrows and removes collections, for subscribers too", async ({ live }) => {
  const app = await live(staff, { collections: { staff: {} } });
  const [people, teams] = [await app.watch("u1", "staff"), await app.watch("u1", "teams")];
  await shown(people, (row) => row.salary).toEqual([99000]);

  expect(await reload(app, { staff: { columns: ["id", "name"] }, teams: {} })).not.toContain("restart");
  expect(await rowsOf(app, "u1", "staff")).toEqual([{ id: 1, name: "Ada" }]);
  await shown(people, (row) => Object.keys(row).join()).toEqual(["id,name"]);
  await app.sql("insert into teams values (2, 'blue')");
  await shown(teams, (row) => row.name).toEqual(expect.arrayContaining(["red", "blue"]));

  await reload(app, { teams: {} });
  expect((await app.get("u1", "staff")).status).toBe(404);
  await newestFrame(people).toMatchObject({ type: "error" });
});

test("a reload opens no collection by a time zone that waits for a restart", async ({ prepare }) => {
  const app = await prepare(`${staff} alter table staff add hired timestamp`);
  await app.sql(`alter database ${app.database.name} set timezone = 'America/Los_Angeles'`);
  await app.serve({ collections: { teams: {} } });
  expect(await reload(app, { teams: {}, staff: {} }, { time_zone: "UTC" })).toContain(
    "restart: database.time_zone",
  );
  expect((await app.get("u1", "staff")).error.message).toContain("database.time_zone");
});
