import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { range, seqs } from "../support/hub.js";
import { user } from "../support/tokens.js";
import { dataOf, kept, subscribe, test } from "./stage.js";

const fileOf = (site) => join(site.dataDir, "channels.sqlite");

test("no store is created unless a channel is retained", async ({ siteOn }) => {
  const site = await siteOn("sqlite");
  const hub = await site.serve({ channels: [] });
  await hub.publish("doc:1", 1);
  await site.stop(hub);
  expect(readdirSync(site.dataDir, { recursive: true })).toEqual(["nodes"]);
});

test("in a folder that others may read, they cannot read the messages", async ({ siteOn }) => {
  const site = await siteOn("sqlite");
  mkdirSync(site.dataDir, { mode: 0o755 });
  await (await site.serve()).publish("doc:1", "private");
  const modes = readdirSync(site.dataDir).map((name) => [
    name,
    statSync(join(site.dataDir, name)).mode & 0o777,
  ]);
  expect(Object.fromEntries(modes)).toEqual({
    "channels.mark": 0o600,
    "channels.sqlite": 0o600,
    "channels.sqlite-wal": 0o600,
    nodes: 0o700,
  });
});

test("a file of a newer format, or one that is in use, is refused", async ({ siteOn }) => {
  const site = await siteOn("sqlite");
  const hub = await site.serve();
  await expect(site.launch()).rejects.toThrow("another server is using it");
  await site.stop(hub);
  const bytes = readFileSync(fileOf(site));
  const userVersionOffset = 60;
  bytes.writeUInt32BE(99, userVersionOffset);
  writeFileSync(fileOf(site), bytes);
  await expect(site.launch()).rejects.toThrow("its format 99 is from a newer Fanlight");
});

test.for([
  ["an older file", ["a"], (site, copy) => cpSync(join(copy, "channels.sqlite"), fileOf(site))],
  ["no file", [], (site) => rmSync(fileOf(site))],
  [
    "an older folder",
    ["a"],
    (site, copy) => {
      rmSync(site.dataDir, { recursive: true });
      renameSync(copy, site.dataDir);
    },
  ],
])("with %s, the epoch changes and numbers go on above", async ([, survivors, spoil], { siteOn }) => {
  const site = await siteOn("sqlite");
  const copy = join(site.folder, "copy");
  let hub = await site.serve();
  await hub.publish("doc:1", "a");
  await site.stop(hub);
  cpSync(site.dataDir, copy, { recursive: true });
  hub = await site.serve();
  await hub.publishEach("doc:1", ["b", "c"]);
  const { epoch, seq } = (await subscribe(hub, "doc:1")).subscribed;
  await site.stop(hub);
  spoil(site, copy);

  hub = await site.serve();
  const { subscribed } = await subscribe(hub, "doc:1", { epoch, since: seq });
  expect(subscribed.gap).toBe(true);
  expect(subscribed.epoch).not.toBe(epoch);
  const next = await hub.publish("doc:1", "d");
  expect(next.seq).toBeGreaterThan(seq);
  expect(Number.isSafeInteger(next.seq)).toBe(true);
  expect(dataOf(await kept(hub, "doc:1"))).toEqual([...survivors, "d"]);
  await site.stop(hub);
  expect((await subscribe(await site.serve(), "doc:1")).subscribed).toMatchObject({
    epoch: subscribed.epoch,
    seq: next.seq,
  });
});

test("a message that finds no room on the disk reaches nobody, and its sender is told", async ({
  siteOn,
}) => {
  const site = await siteOn("sqlite");
  const withSmallFiles = ["bash", "-c", 'trap "" XFSZ; ulimit -f 400; exec "$@"', "bash"];
  const hub = await site.serve({}, { wrapper: withSmallFiles });
  const reader = await subscribe(hub, "doc:1");
  const sender = await hub.connect(user());
  const answers = [];
  for (const n of range(1, 10))
    answers.push(await sender.request("pub", { ch: "doc:1", data: `${n}`.padEnd(60_000) }));
  const stored = answers.filter(({ t }) => t === "ok");
  expect(stored.length).toBeGreaterThan(0);
  expect(answers.at(-1)).toMatchObject({ code: "unavailable" });
  expect(seqs(await reader.drain())).toEqual(seqs(stored));
  expect(hub.server.log()).toContain("the channels' store is unavailable");
  await site.stop(hub);
  expect(seqs(await kept(await site.serve(), "doc:1"))).toEqual(seqs(stored));
});

test("limit = 0 exempts channels from a later rule that retains, and only from a later one", async ({
  siteOn,
}) => {
  const site = await siteOn("sqlite");
  const channels = [
    { match: "doc:cursors:*", limit: 0 },
    { match: "doc:*", ttl: "1h" },
    { match: "*", limit: 0 },
  ];
  const first = await site.serve({ channels });
  for (const ch of ["doc:cursors:1", "doc:1"]) await first.publish(ch, "x");
  await site.stop(first);
  const hub = await site.serve({ channels });
  expect([await kept(hub, "doc:cursors:1"), await kept(hub, "doc:1")]).toMatchObject([[], [{ data: "x" }]]);
});
