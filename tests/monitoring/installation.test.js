// /readyz and what a server installs at its start.
import { expect } from "vitest";
import { login, readiness, subscribe, test } from "../brokers/stage.js";
import { eventually } from "../support/hub.js";

const settings = { channels: [], collections: { notes: { open: true } } };
const installing = { status: 503, body: "the installation in the database is not finished\n" };
const triggers = "select distinct tgrelid::regclass::text from pg_trigger where tgname like 'fanlight%'";

async function siteWithNotes(siteOn) {
  const site = await siteOn("postgres");
  const owner = await site.session();
  await owner.query("create table notes (id int primary key)");
  return { site, owner };
}

test("a node is not ready before its schema is there and what SQL publishes is served", async ({
  siteOn,
}) => {
  const { site, owner } = await siteWithNotes(siteOn);
  await owner.query("begin; create schema fanlight");
  const hub = await site.launch({ channels: [], hub: { max_message_size: 200 } });
  await eventually(() => hub.http("GET", "/readyz")).toMatchObject(installing);
  await owner.query("rollback");
  await eventually(() => readiness(hub)).toBe(200);
  await expect(owner.query("select fanlight.publish('a', to_json(repeat('x', 300)))")).rejects.toThrow(
    "200 bytes",
  );
  const reader = await subscribe(hub, "news");
  await owner.query("select fanlight.uid(), fanlight.publish('news', '1')");
  expect(await reader.next()).toMatchObject({ data: 1 });
});

test("nor before capture is set up, unless a table stays locked", async ({ siteOn }) => {
  const { site, owner } = await siteWithNotes(siteOn);
  await owner.query("begin; insert into notes values (1)");
  // A slow machine can only lengthen a wait, so nothing here says how soon a node is ready.
  const launched = performance.now();
  const hub = await site.launch(settings);
  await eventually(() => readiness(hub)).toBe(200);
  expect(performance.now() - launched).toBeGreaterThanOrEqual(10_000);
  expect(await site.database.query(triggers)).toEqual([]);

  await owner.query("commit");
  await eventually(() => site.database.query(triggers)).toEqual([{ tgrelid: "notes" }]);
});

test("a login that may install nothing, or use nothing that is installed, becomes ready", async ({
  siteOn,
}) => {
  const { site } = await siteWithNotes(siteOn);
  const asUser = { ...settings, database: { url: site.database.url("app_user") } };
  await site.stop(await site.serve(asUser));
  expect(await site.database.query("select from pg_namespace where nspname = 'fanlight'")).toEqual([]);
  await site.stop(await site.serve({ ...settings, database: { url: site.database.url(login) } }));
  await site.serve(asUser);
});
