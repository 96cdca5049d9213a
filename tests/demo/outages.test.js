import { expect, test } from "vitest";
import {
  add,
  button,
  card,
  loseAnswerTo,
  networkTo,
  PHONE,
  poll,
  press,
  say,
  seed,
  startDemo,
  texts,
  titles,
  withBrowser,
  withPostgres,
} from "./page.js";

const visit = withBrowser();
const createDatabase = withPostgres();

// u1's window, behind a network that the test can cut, and with a clock that it can put forward.
async function start() {
  const database = await createDatabase();
  const demo = await startDemo(database.url());
  const network = await networkTo(demo);
  const page = await visit(network, "u1");
  await page.clock.install();
  await page.reload();
  await texts(page, ".count").toEqual(["1", "1", "1"]);
  const stored = () =>
    poll(async () => {
      const rows = await database.query(
        "select title, status from fanlight_demo.tasks where id > 3 order by id",
      );
      return rows.map(({ title, status }) => `${title}: ${status}`);
    });
  return { database, demo, network, page, stored };
}

const delivered = (page) => texts(page, "article:has(time) .text");

test("offline, the rows stay under a notice; they catch up after a cut and after a restart", async () => {
  const { database, demo, network, page } = await start();
  network.goDown();
  await texts(page, "#offline").toHaveLength(1);
  await database.query("delete from fanlight_demo.tasks where team is null");
  await titles(page, "todo").toEqual([seed]);
  await network.comeBack(page);
  await texts(page, ".task-title").toEqual(["Say hello to u1"]);
  await texts(page, ".banner").toEqual([]);

  // The new server has a new secret, so it refuses the token that the page has kept.
  network.target = null;
  await demo.stop();
  await texts(page, "#offline").toHaveLength(1);
  await database.query("update fanlight_demo.tasks set title = 'changed meanwhile'");
  await add(page, "added meanwhile");
  await network.comeBack(page, (await startDemo(database.url())).port);
  await texts(page, ".task-title").toEqual(["added meanwhile", "changed meanwhile"]);
  await texts(page, ".banner, .waiting").toEqual([]);
});

test("all that is written in a long outage shows as pending, and is then sent once, in order", async () => {
  const { demo, network, page, stored } = await start();
  network.goDown();
  await texts(page, "#offline").toHaveLength(1);
  const lines = ["one", "two", "two"];
  for (const line of lines) await say(page, line);
  await add(page, "new");
  await press(card(page, seed), "Start");
  await page.clock.runFor(100_000);
  await texts(page, "article:has(.waiting) .text").toEqual(lines);
  await texts(page, ".task:has(.waiting) .task-title").toEqual(["new", seed]);
  await texts(page, ".banner, .gap").toEqual([expect.stringContaining("You are offline")]);
  const warnsOfLeaving = () =>
    poll(() => page.evaluate(() => !dispatchEvent(new Event("beforeunload", { cancelable: true }))));
  await warnsOfLeaving().toBe(true);

  await network.comeBack(page);
  await texts(page, ".banner, .waiting").toEqual([]);
  await stored().toEqual(["new: todo"]);
  await titles(page, "doing").toContain(seed);
  await delivered(await visit(demo, "u2")).toEqual(lines);
  await warnsOfLeaving().toBe(false);
});

test("tasks keep their order when an outage ends 30 s after the first, but not the second", async () => {
  const { network, page, stored } = await start();
  network.goDown();
  await texts(page, "#offline").toHaveLength(1);
  for (const title of ["first", "second"]) {
    await add(page, title);
    await texts(page, ".task:has(.waiting) .task-title").toContain(title);
    await page.clock.runFor(17_000);
  }
  await network.comeBack(page);
  await stored().toEqual(["first: todo", "second: todo"]);
});

test("a line whose answer was lost is shown once, and is not handed back", async () => {
  const { demo, network, page } = await start();
  const other = await visit(demo, "u2");
  const answerLost = await loseAnswerTo("in doubt", page, network);
  await say(page, "in doubt");
  await answerLost();
  await delivered(other).toEqual(["in doubt"]);
  await say(page, "next");
  await network.comeBack(page);
  for (const reader of [page, other]) await delivered(reader).toEqual(["in doubt", "next"]);
  await texts(page, ".banner, .waiting").toEqual([]);
  expect(await page.getByLabel("Message").inputValue()).toBe("");
});

test("a task whose answer was lost is stored once, even after a long outage", async () => {
  const { network, page, stored } = await start();
  const answerLost = await loseAnswerTo("in doubt", page, network);
  await titles(page, "todo").toEqual([seed]);
  await add(page, "in doubt");
  await answerLost();
  await texts(page, "#offline").toHaveLength(1);
  await page.clock.runFor(40_000);
  await network.comeBack(page);
  await texts(page, ".banner, .waiting").toEqual([]);
  await titles(page, "todo").toEqual(["in doubt", seed]);
  await stored().toEqual(["in doubt: todo"]);
});

test("a title that is refused after its editor was closed is handed back", async () => {
  const { database, network, page } = await start();
  await press(card(page, seed), "Edit");
  await page.getByLabel("Title").fill("typed with care");
  await poll(() => button(page, "Save").isEnabled()).toBe(true);
  network.goDown();
  await press(page, "Save");
  await press(page, "Close");
  await texts(page, "dialog").toEqual([]);
  await database.query("delete from fanlight_demo.tasks where title = $1", [seed]);
  await network.comeBack(page);
  await texts(page, "#problem q").toEqual(["typed with care"]);
});

test("after Drop connection a new task shows at once, as pending", async () => {
  const { page, stored } = await start();
  await press(page, "Drop connection");
  await add(page, "new");
  await texts(page, ".task:has(.waiting) .task-title").toEqual(["new"]);
  await press(page, "Restore connection");
  await texts(page, ".waiting").toEqual([]);
  await titles(page, "todo").toEqual(["new", seed]);
  await stored().toEqual(["new: todo"]);
});

test("in the chat on a phone, a link that dies silently brings a notice into view", async () => {
  const { network, page } = await start();
  await page.setViewportSize(PHONE);
  await page.getByLabel("Message").click();
  expect(await page.evaluate(() => scrollY)).toBeGreaterThan(200);
  network.target = null;
  for (const link of network.links) link.silence();
  await page.clock.runFor(20_000);
  await texts(page, "#state").toEqual(["Offline"]);
  const { y, height } = await page.locator("#offline").boundingBox();
  expect(y).toBeGreaterThanOrEqual(0);
  expect(y + height).toBeLessThan(PHONE.height);
});
