// What a receiver is told when a server has died with its queue.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../brokers/stage.js";
import { eventually } from "../support/hub.js";
import { startReceiver } from "./receiver.js";

async function stage(siteOn) {
  const site = await siteOn("memory");
  const receiver = await startReceiver();
  const start = () => site.serve({ webhooks: [receiver.entry({ events: ["channel_occupied"] })] });
  let channels = 0;
  const nextRequestOf = async (hub) => {
    await hub.subscriber(`c${++channels}`);
    await receiver.next();
    return receiver.requests.at(-1);
  };
  return { site, receiver, start, nextRequestOf };
}

const whole = { dropped: 0, may_have_missed: false };
const doubted = { dropped: 0, may_have_missed: true };
const crashed = { dropped: 1, may_have_missed: true, events: [], status: 200 };

test("the first request says that events may be missing, unless the last server stopped cleanly", async ({
  siteOn,
}) => {
  const { site, receiver, start, nextRequestOf } = await stage(siteOn);
  const first = await start();
  expect(await nextRequestOf(first)).toMatchObject(doubted);
  expect(await nextRequestOf(first)).toMatchObject(whole);
  await site.stop(first);
  const second = await start();
  expect(await nextRequestOf(second)).toMatchObject(whole);
  await site.kill(second);
  const third = await start();
  await eventually(() => receiver.requests[3]).toMatchObject(crashed);
  expect(await nextRequestOf(third)).toMatchObject(whole);
});

test("what a server could not deliver before it stopped is told by the next that can", async ({ siteOn }) => {
  const { site, receiver, start } = await stage(siteOn);
  receiver.status = 500;
  const first = await start();
  await first.subscriber("room");
  await site.stop(first);
  await site.stop(await start());
  receiver.status = 200;
  await start();
  await eventually(() => receiver.requests.at(-1)).toMatchObject(crashed);
});

test("a server that outlasts the one that crashed tells of it", async ({ siteOn }) => {
  const { site, receiver, start, nextRequestOf } = await stage(siteOn);
  const [earlier, later] = [await start(), await start()];
  expect(await nextRequestOf(later)).toMatchObject(whole);
  await site.kill(earlier);
  await eventually(() => receiver.requests[1]).toMatchObject(crashed);
});

test("also if its folder is freed only after it was seen to go", async ({ siteOn, onTestFinished }) => {
  const { site, receiver, start, nextRequestOf } = await stage(siteOn);
  const folder = join(site.dataDir, "webhooks", "a".repeat(16));
  mkdirSync(folder, { recursive: true });
  const holder = spawn("flock", [join(folder, ".fanlight-lock"), "sh", "-c", "echo held; exec cat"]);
  onTestFinished(() => void holder.stdin.end());
  await once(holder.stdout, "data");
  const [leaving, remaining] = [await start(), await start()];
  await site.stop(leaving);
  await eventually(() => nextRequestOf(remaining)).toMatchObject(doubted);
  holder.stdin.end();
  await eventually(() => receiver.requests.at(-1)).toMatchObject(crashed);
});

test("a server that cannot write its data folder never rules a crash out", async ({ siteOn }) => {
  const { site, start, nextRequestOf } = await stage(siteOn);
  writeFileSync(site.dataDir, "in the way");
  await site.stop(await start());
  expect(await nextRequestOf(await start())).toMatchObject(doubted);
});
