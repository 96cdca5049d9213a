// Nodes that share a database or a data folder, but no cluster.
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { describe, expect } from "vitest";
import { app, Stage } from "../pusher/stage.js";
import { eventually, range } from "../support/hub.js";
import { user } from "../support/tokens.js";
import { dataOf, kept, login, subscribe, test } from "./stage.js";

const plain = { channels: [] };

// Relative to the config file, of which each server has its own.
const ownDataDir = "data";

async function expectGap(hub, reader) {
  await reader.closed;
  const { ch, epoch, seq } = reader.subscribed;
  expect((await subscribe(hub, ch, { epoch, since: seq })).subscribed.gap).toBe(true);
}

const outcomeOfPublish = async (hub, ch) => (await hub.connect(user())).outcome("pub", { ch, data: 0 });

// Runs `meanwhile` while the node's process is stopped.
async function whileStalled(hub, meanwhile) {
  process.kill(hub.server.pid, "SIGSTOP");
  try {
    await meanwhile();
  } finally {
    process.kill(hub.server.pid, "SIGCONT");
  }
}

describe.each([
  ["a database", "postgres", { dataDir: ownDataDir }],
  ["a data folder", "sqlite", {}],
  ["both", "postgres", {}],
])("lone nodes that share %s", (_, store, layout) => {
  const siteWith = async (siteOn) => Object.assign(await siteOn(store), layout);

  test("give a gap on the channels that the other publishes on, and on all when it has gone", async ({
    siteOn,
  }) => {
    const site = await siteWith(siteOn);
    const [earlier, later] = [await site.serve(plain), await site.serve(plain)];
    const quiet = await subscribe(later, "quiet");
    for (const [publisher, hub, ch] of [
      [later, earlier, "news"],
      [earlier, later, "sport"],
    ]) {
      const reader = await subscribe(hub, ch);
      await publisher.publish(ch, "missed");
      await expectGap(hub, reader);
    }
    expect(await quiet.drain()).toEqual([]);
    await site.stop(earlier);
    await expectGap(later, quiet);
  });

  test("notice one that came, published and was killed while they were stalled", async ({ siteOn }) => {
    const site = await siteWith(siteOn);
    const hub = await site.serve(plain);
    const reader = await subscribe(hub, "news");
    await whileStalled(hub, async () => {
      const visitor = await site.launch(plain);
      await visitor.publish("news", "missed");
      await site.kill(visitor);
    });
    await expectGap(hub, reader);
  });

  test("refuse a publish that only the other would retain, from its first moment", async ({ siteOn }) => {
    const site = await siteWith(siteOn);
    const earlier = await site.serve(plain);
    const reader = await subscribe(earlier, "doc:1");
    const retaining = await site.serve();
    expect(await outcomeOfPublish(earlier, "doc:1")).toBe("unavailable");
    await retaining.publish("doc:1", 1);
    await expectGap(earlier, reader);
    await whileStalled(retaining, async () => {
      const later = await site.launch(plain);
      expect(await outcomeOfPublish(later, "doc:1")).toBe("unavailable");
      expect(await outcomeOfPublish(later, "news")).toBe("ok");
    });
    await site.kill(retaining);
    await eventually(() => outcomeOfPublish(earlier, "doc:1")).toBe("ok");
  });

  test("leave each other alone if they are meant to be apart", async ({ siteOn }) => {
    const site = await siteWith(siteOn);
    await site.serve();
    const apart = await site.serve({ ...plain, cluster: { backend: "none" } });
    expect(await outcomeOfPublish(apart, "doc:1")).toBe("ok");
  });
});

describe.each([
  ["a URL that may lead through a pooler", async (site) => ({ ...site.settings.database, capture: "off" })],
  ["a database of its own", async (site) => ({ url: (await site.createDatabase()).url(login) })],
])("lone nodes in one data folder, each with %s", (_, databaseOf) => {
  test("meet in the folder, and do not count on sharing what they retain", async ({ siteOn }) => {
    const site = await siteOn("postgres");
    const earlier = await site.serve({ database: await databaseOf(site) });
    const later = await site.serve({ database: await databaseOf(site) });
    const reader = await subscribe(earlier, "news");
    await later.publish("news", "missed");
    await expectGap(earlier, reader);
    expect(await outcomeOfPublish(later, "doc:1")).toBe("unavailable");
    await eventually(later.server.log).toMatch(/warning .*server\.data_dir.*cluster\.backend = "none"/);
  });
});

test("a node with a database notices one without, though their folder was not there at its start", async ({
  siteOn,
}) => {
  const site = await siteOn("postgres");
  const hub = await site.serve(plain);
  const reader = await subscribe(hub, "news");
  await (await site.serve({ ...plain, database: undefined })).publish("news", "missed");
  await expectGap(hub, reader);
});

test("a node with a database serves without a word where no data folder can be written", async ({
  siteOn,
}) => {
  const site = await siteOn("postgres");
  writeFileSync(site.dataDir, "in the way");
  const hub = await site.serve();
  await hub.publish("doc:1", 1);
  expect(hub.server.log()).not.toContain("data_dir");
});

test("news of channels from a session that is no node gives no gap", async ({ siteOn }) => {
  const site = await siteOn("postgres");
  const hub = await site.serve(plain);
  const reader = await subscribe(hub, "news");
  await (await site.session("app_user")).query("notify fanlight_nodes, 'published all'");
  // Notes are taken in order, so the gap that this node causes comes after.
  const other = await site.serve(plain);
  const witness = await subscribe(hub, "sport");
  await other.publish("sport", "missed");
  await witness.closed;
  await hub.publish("news", 1);
  expect(await reader.next()).toMatchObject({ data: 1 });
});

test("a node removes nothing in its data folder that no node wrote", async ({ siteOn }) => {
  const site = await siteOn("sqlite");
  const inNodes = (path) => join(site.dataDir, "nodes", path);
  const [abandoned, cluttered, lookalike] = ["a", "b", "c"].map((digit) => digit.repeat(16));
  const foreign = ["alpha/mine.json", "beta/.lock", `${cluttered}/mine.json`, `${lookalike}/mine.json`];
  const ours = [
    `${abandoned}/.fanlight-lock`,
    `${abandoned}/${cluttered}.1.letter`,
    `${cluttered}/.fanlight-lock`,
  ];
  for (const path of [...foreign, ...ours].map(inNodes)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "");
  }
  await site.stop(await site.serve(plain));
  expect([...foreign, ...ours, abandoned].filter((path) => existsSync(inNodes(path)))).toEqual(foreign);
});

test("Pusher's subscribers are disconnected for what the other node took", async ({
  siteOn,
  onTestFinished,
}) => {
  const site = await siteOn("sqlite");
  const start = async () =>
    new Stage((await site.serve({ ...plain, pusher: { apps: [app] } })).server, app, onTestFinished);
  const [earlier, later] = [await start(), await start()];
  const member = await earlier.member("news");
  await later.backend.trigger("news", "missed", {});
  await member.closed;
});

test("what SQL publishes goes to the node that retains it, and the other gives a gap", async ({ siteOn }) => {
  const site = await siteOn("postgres");
  const [earlier, later] = [await site.serve(plain), await site.serve()];
  const [missing, served] = await Promise.all([earlier, later].map((hub) => subscribe(hub, "doc:1")));
  for (const number of range(1, 20))
    await site.database.query("select fanlight.publish('doc:1', $1::text)", [number]);
  expect(dataOf(await served.take(20))).toEqual(range(1, 20));
  await missing.closed;
});

test("beside a cluster, a lone node takes only what both retain, and gives a gap", async ({ siteOn }) => {
  const site = await siteOn("postgres");
  const lone = await site.serve();
  const reader = await subscribe(lone, "news");
  site.settings.cluster = { backend: "postgres" };
  const clustered = await site.serve();
  const served = await subscribe(clustered, "news");
  expect(await outcomeOfPublish(lone, "news")).toBe("unavailable");
  await lone.publish("doc:1", 1);
  expect(dataOf(await kept(clustered, "doc:1"))).toEqual([1]);
  await clustered.publish("news", 2);
  await expectGap(lone, reader);
  await site.database.query("select fanlight.publish('news', '3')");
  expect(dataOf(await served.take(2))).toEqual([2, 3]);
});

test("a node that served while its database was away makes both give a gap when it is back", async ({
  siteOn,
}) => {
  const site = await siteOn("postgres");
  site.dataDir = ownDataDir;
  const hub = await site.serve(plain);
  const { relay, url } = await site.relayToDatabase();
  relay.target = null;
  const cutOff = await site.launch({ ...plain, database: { url }, hub: { public_channels: ["news"] } });
  const readers = [await subscribe(hub, "news"), await cutOff.connect()];
  expect(await readers[1].outcome("sub", { ch: "news" })).toBe("ok");
  await cutOff.publish("news", 1);
  expect(await readers[1].next()).toMatchObject({ data: 1 });
  relay.target = site.postgres.port;
  await Promise.all(readers.map((reader) => reader.closed));
});

test("a node that is alone sends no statement to look for others", async ({ siteOn }) => {
  const site = await siteOn("postgres");
  await site.serve(plain);
  const lastStatement = () =>
    site.database.query(`select query_start::text from pg_stat_activity join pg_locks using (pid)
      where datname = current_database() and locktype = 'advisory' and objid = 31`);
  const before = await lastStatement();
  expect(before).toHaveLength(1);
  await pause(1200);
  expect(await lastStatement()).toEqual(before);
});

test("a node whose data folder cannot be written serves, says so, and is noticed once it can", async ({
  siteOn,
}) => {
  const site = await siteOn("sqlite");
  writeFileSync(site.dataDir, "in the way");
  const hub = await site.serve(plain);
  await hub.publish("news", 1);
  expect(hub.server.log()).toMatch(/cannot write in .* \(server.data_dir\).* would not be noticed/);
  rmSync(site.dataDir);
  const other = await site.serve(plain);
  await eventually(other.server.log).toContain("another Fanlight uses this database or data folder");
});
