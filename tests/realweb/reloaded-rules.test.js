import { expect } from "vitest";
import { test } from "../support/hub.js";
import { test as liveTest, login, ownNotes } from "../support/live.js";
import { connectRebase } from "../support/rebase-socket.js";

const open = (match, more = {}) => ({ match, subscribe: "anyone", publish: "anyone", ...more });

test("new rules remove those whom they no longer admit, and leave the others", async ({
  serve,
  onTestFinished,
}) => {
  const hub = await serve({ channels: [open("a"), open("b")], rebase: { require_auth: false } });
  const realweb = await hub.subscriber("a", { sub: "u1" });
  await realweb.request("sub", { ch: "b" });
  const rebase = await connectRebase(hub.server, { caps: ["resume"] });
  onTestFinished(() => rebase.close());
  await rebase.request("join_channel", { channel: "a" });
  const stream = await fetch(`${hub.server.http}/api/events?channel=a`);
  expect(stream.status).toBe(200);
  expect(await realweb.outcome("sub", { ch: "c" })).toBe("forbidden");

  const log = await hub.server.reload({ channels: [open("b"), open("c")], rebase: { require_auth: false } });
  expect(log).not.toContain("restart");
  expect(await realweb.next()).toMatchObject({ t: "kicked", ch: "a" });
  expect(await rebase.next((frame) => frame.type === "channel_left")).toMatchObject({ channel: "a" });
  for await (const text of stream.body.pipeThrough(new TextDecoderStream()))
    if (text.includes("event: removed")) break;
  expect((await hub.publish("a", 1)).delivered).toBe(0);
  expect((await hub.publish("b", 1)).delivered).toBe(1);
  expect(await realweb.outcome("sub", { ch: "c" })).toBe("ok");
});

test("new limits apply to the history that channels already have", async ({ serve }) => {
  const hub = await serve({ channels: [open("memory"), open("kept", { limit: 5 })] });
  for (const ch of ["memory", "kept"]) await hub.publishEach(ch, [1, 2, 3]);
  const log = await hub.server.reload({
    channels: [open("memory", { history: 1 }), open("kept", { limit: 2 })],
  });
  expect(log).not.toContain("restart");
  const client = await hub.connect({ sub: "u1" });
  expect(await client.request("sub", { ch: "memory", last: 10 })).toMatchObject({ replayed: 1 });
  expect(await client.request("sub", { ch: "kept", last: 10 })).toMatchObject({ replayed: 2 });
});

test("a change in which channels are retained waits for a restart, and access does not", async ({
  serve,
}) => {
  const hub = await serve({ channels: [open("a"), open("b")] });
  const staying = await hub.subscriber("a", { sub: "u1" });
  const log = await hub.server.reload({ channels: [open("a", { limit: 5 })] });
  expect(log).toContain("need a restart: which channels are retained");
  expect(await staying.outcome("sub", { ch: "b" })).toBe("forbidden");
  await hub.publish("a", 1);
  expect(await staying.next()).toMatchObject({ t: "msg", seq: 1 });
});

liveTest("a rule in SQL can be added", async ({ live }) => {
  const app = await live(`${ownNotes} insert into notes values (1, 'u1')`);
  await app.server.reload({
    collections: { notes: {} },
    channels: [{ match: "a", subscribe: { sql: "select from notes" } }],
    database: { url: app.database.url(login), role: "app_user" },
    live: { recheck_interval: "30s" },
  });
  expect(await (await app.hub.connect({ sub: "u1" })).outcome("sub", { ch: "a" })).toBe("ok");
  expect(await (await app.hub.connect({ sub: "u2" })).outcome("sub", { ch: "a" })).toBe("forbidden");
});
