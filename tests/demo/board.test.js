import { exec } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createClient } from "../../sdk/index.ts";
import { auth, folderWith, run, runWith } from "../cli/run.js";
import { startBrowser } from "../support/browser.js";
import { eventually } from "../support/hub.js";
import { startPostgres } from "../support/postgres.js";
import { startRelay } from "../support/relay.js";
import { binary, launch } from "../support/server.js";
import { texts, visit } from "./page.js";

let cluster;
let browser;

beforeAll(async () => {
  [cluster, browser] = await Promise.all([startPostgres(), startBrowser()]);
});

afterAll(async () => {
  await browser.close();
  await cluster.stop();
});

async function startDemo(url) {
  const demo = await launch([binary, "demo", "--port", "0", "--database", url], { cwd: folderWith() });
  onTestFinished(demo.stop);
  return demo;
}

const seed = "Share this task with the team";
const titles = (page, column) => texts(page, `#${column} .task-title`);
const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
const card = (page, title) => page.locator(".task").filter({ hasText: title });

async function add(page, title) {
  await page.getByLabel("New task").fill(title);
  await press(page, "Add");
}

test("two users see different boards, which follow their writes, their teams and SQL", async () => {
  const demo = await startDemo((await cluster.createDatabase()).url());
  const markupName = "<i>u2</i> '";
  const markup = `<b>bold</b>'); drop table tasks; --`;
  const greetings = [`Say hello to ${markupName}`, "Say hello to u1"];
  const first = await visit(browser, demo, "u1");
  await titles(first, "doing").toEqual([greetings[1]]);
  const second = await visit(browser, demo, markupName);
  for (const page of [first, second]) await titles(page, "doing").toEqual(greetings);

  await add(first, "secret");
  await titles(first, "todo").toEqual(["secret", seed]);
  await add(first, markup);
  await press(card(first, markup), "Share");
  await titles(second, "todo").toEqual([markup, seed]);
  await texts(second, ".count").toEqual(["2", "2", "1"]);

  await press(card(second, markup), "Start");
  await titles(first, "doing").toEqual([markup, ...greetings]);
  await titles(first, "todo").toEqual(["secret", seed]);
  await press(card(first, markup), "Unshare");
  await titles(second, "doing").toEqual(greetings);
  await press(card(first, markup), "Delete");
  await titles(first, "doing").toEqual(greetings);

  await second.getByLabel("Your team").selectOption("blue");
  await titles(second, "doing").toEqual([greetings[0]]);
  await promisify(exec)(/run: (psql .*)/.exec(demo.log())[1]);
  await titles(first, "todo").toEqual(["Written in SQL", "secret", seed]);

  await second.reload();
  await titles(second, "todo").toEqual([seed]);
  await eventually(() => second.getByLabel("Your team").inputValue()).toBe("blue");
  expect([...first.problems, ...second.problems]).toEqual([]);
});

test("of two users who edit one task, the later is shown the conflict and chooses", async () => {
  const demo = await startDemo((await cluster.createDatabase()).url());
  const [first, second] = await Promise.all(["u1", "u2"].map((user) => visit(browser, demo, user)));
  for (const [page, title] of [
    [first, "first's title"],
    [second, "second's title"],
  ]) {
    await press(card(page, "Say hello to u1"), "Edit");
    await page.getByLabel("Title").fill(title);
  }
  await press(first, "Save");
  await texts(first, "dialog").toEqual([]);
  await press(second, "Save");
  await texts(second, "#conflict b").toEqual(["first's title"]);
  await titles(first, "doing").toContain("first's title");

  await press(second, "Save mine");
  await titles(first, "doing").toContain("second's title");
});

test("offline, the rows stay under a banner; they catch up after a cut and after a restart", async () => {
  const database = await cluster.createDatabase();
  const demo = await startDemo(database.url());
  const relay = await startRelay(demo.port);
  onTestFinished(relay.stop);
  const page = await visit(browser, { http: `http://127.0.0.1:${relay.port}` }, "u1");
  await texts(page, ".count").toEqual(["1", "1", "1"]);
  const comeOnline = () => page.evaluate(() => dispatchEvent(new Event("online")));

  relay.target = null;
  relay.cut();
  await texts(page, "#offline").toHaveLength(1);
  await database.query("delete from fanlight_demo.tasks where team is null");
  await titles(page, "todo").toEqual([seed]);
  relay.target = demo.port;
  await comeOnline();
  await texts(page, ".task-title").toEqual(["Say hello to u1"]);
  await texts(page, ".banner").toEqual([]);

  relay.target = null;
  await demo.stop();
  await database.query("update fanlight_demo.tasks set title = 'changed meanwhile'");
  relay.target = (await startDemo(database.url())).port;
  await comeOnline();
  await texts(page, ".task-title").toEqual(["changed meanwhile"]);
});

test("the policies refuse what is not the user's, and the example's types are current", async () => {
  const database = await cluster.createDatabase();
  const demo = await startDemo(database.url().replace("@", ":hunter2@"));
  const token = (user) => async () =>
    (await (await fetch(`${demo.http}/demo/token?user=${user}`)).json()).token;
  const [first, second] = ["u1", "u2"].map(
    (user) => createClient({ baseUrl: demo.http, token: token(user) }).data,
  );
  await first.members.create({ user_id: "u1" });
  await second.members.create({ user_id: "u2" });
  const tasks = () => database.query("select * from fanlight_demo.tasks order by id");
  const before = await tasks();
  const [shared, hidden] = before;

  for (const write of [
    () => second.tasks.update(hidden.id, { status: "done" }),
    () => second.tasks.update(shared.id, { team: null }),
    () => second.tasks.update(shared.id, { owner: "u2" }),
    () => second.tasks.delete(shared.id),
    () => second.tasks.create({ title: "forged", owner: "u1" }),
    () => second.members.create({ user_id: "u3" }),
    () => first.tasks.create({ title: "" }),
  ])
    await expect(write()).rejects.toMatchObject({ status: expect.toBeOneOf([400, 403, 404]) });
  expect(await tasks()).toEqual(before);
  expect((await fetch(`${demo.http}/board.sql`)).status).toBe(404);
  expect(demo.log()).not.toContain("hunter2");

  const config = `${auth}[database]\nurl = "${database.url()}"\nrole = "fanlight_demo"
    [collections]\ntasks.table = "fanlight_demo.tasks"\nmembers.table = "fanlight_demo.members"`;
  expect((await runWith(config, ["types"])).stdout).toBe(readFileSync("examples/demo/database.ts", "utf8"));
});

test("a database that cannot be used ends the demo with the reason", async () => {
  expect(await run(["demo", "--port", "0", "--database", cluster.url("absent")])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('database "absent" does not exist'),
  });
});
