import { expect, test } from "vitest";
import { clusterOf, knowsOf } from "../cluster/stage.js";
import { eventually } from "../support/hub.js";
import { user } from "../support/tokens.js";
import { startReceiver } from "./receiver.js";

async function twoNodes(leave_delay, settings) {
  const receiver = await startReceiver();
  const events = ["channel_occupied", "channel_vacated", "member_joined", "member_left"];
  const webhooks = [receiver.entry({ events })];
  const cluster = await clusterOf(2, "postgres", {
    webhooks,
    webhook_delivery: { leave_delay },
    ...settings,
  });
  return { receiver, ...cluster };
}

const arrival = (channel, uid) => [`channel_occupied ${channel}`, `member_joined ${channel} ${uid}`];
const departure = (channel, uid) => [`member_left ${channel} ${uid}`, `channel_vacated ${channel}`];

test("two nodes report each event once, and the survivor reports a dead node's members", async () => {
  const { receiver, nodes, kill, stopNode } = await twoNodes("50ms", { cluster: { lease: "4s" } });
  const first = await nodes[0].subscriber("room");
  expect(await receiver.next(2)).toEqual(arrival("room", "u1"));
  const second = await nodes[1].subscriber("room");
  await nodes[1].subscriber("other", user("u2"));
  expect(await receiver.next(2)).toEqual(arrival("other", "u2"));
  await Promise.all([first.drop(), second.drop()]);
  expect(await receiver.next(2)).toEqual(departure("room", "u1"));

  await kill(nodes[1]);
  expect(await receiver.next(2)).toEqual(departure("other", "u2"));
  await stopNode(nodes[0]);
  expect(receiver.requests.filter(({ dropped }) => dropped > 0)).toMatchObject([{ may_have_missed: true }]);
  expect(receiver.rest()).toEqual([]);
});

test("a user who moves from a node that stops has not left, until the last node stops", async () => {
  const { receiver, nodes, stopNode } = await twoNodes("10m");
  await nodes[0].subscriber("room");
  expect(await receiver.next(2)).toEqual(arrival("room", "u1"));
  // Nodes that know of each other may not have exchanged their members yet.
  const observer = await nodes[1].connect(user("observer"));
  await eventually(() => observer.request("presence", { ch: "room" })).toMatchObject({ users: ["u1"] });
  await stopNode(nodes[0]);
  await knowsOf(nodes[1], 1);
  await nodes[1].subscriber("room");
  await nodes[1].subscriber("room", user("u2"));
  expect(await receiver.next()).toEqual(["member_joined room u2"]);
  await stopNode(nodes[1]);
  expect(receiver.rest().sort()).toEqual([...departure("room", "u1"), "member_left room u2"].sort());
});

test("nodes that stop together report each departure once", async () => {
  const { receiver, nodes, stopNode } = await twoNodes("1s");
  for (const [index, node] of nodes.entries()) {
    await node.subscriber(`room${index}`);
    expect(await receiver.next(2)).toEqual(arrival(`room${index}`, "u1"));
  }
  await Promise.all([...nodes].map(stopNode));
  expect(receiver.rest().sort()).toEqual([...departure("room0", "u1"), ...departure("room1", "u1")].sort());
});

test("a node that stops reports its members, though the other has just died", async () => {
  const { receiver, nodes, kill, stopNode } = await twoNodes("1s");
  await nodes[0].subscriber("room");
  expect(await receiver.next(2)).toEqual(arrival("room", "u1"));
  await kill(nodes[1]);
  await stopNode(nodes[0]);
  expect(receiver.rest()).toEqual(departure("room", "u1"));
});

test("a node that stops without its backend says that events may be missing", async () => {
  const { receiver, nodes, stopNode } = await twoNodes("1s");
  await nodes[0].subscriber("room");
  expect(await receiver.next(2)).toEqual(arrival("room", "u1"));
  nodes[0].link.target = null;
  nodes[0].link.cut();
  await stopNode(nodes[0]);
  expect(receiver.requests.at(-1)).toMatchObject({ dropped: 1, may_have_missed: true });
});
