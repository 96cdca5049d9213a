import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { eventually, range, startHub, test } from "../support/hub.js";
import { closeFrame, frame, jsonFrame, opcodes, requestHead, upgradeHeaders } from "../support/raw-socket.js";
import { user } from "../support/tokens.js";

const { continuation, text, binary, close, ping, pong } = opcodes;
const maxSize = 1024;
const more = { fin: false };

let hub;
let bystander;
beforeAll(async () => {
  hub = await startHub({ hub: { max_message_size: maxSize } });
  bystander = await hub.subscriber("calm");
});
afterEach(async ({ task }) => {
  await hub.publish("calm", task.id);
  expect((await bystander.next()).data).toBe(task.id);
});
afterAll(() => hub.stop());

const publishing = (ch, data) => Buffer.from(JSON.stringify({ t: "pub", ch, data }));
const pingOfSize = (size) => '{"t":"ping"}'.padEnd(size);

test("a handshake and frames may arrive one byte at a time", async () => {
  const raw = hub.tcp();
  await raw.trickle(requestHead("GET", "/realweb", upgradeHeaders));
  expect((await raw.response()).status).toBe(101);
  await raw.trickle(Buffer.concat([jsonFrame({ t: "hello" }), frame(text, pingOfSize(130))]));
  expect([(await raw.nextJson()).t, (await raw.nextJson()).t]).toEqual(["welcome", "pong"]);
});

test("a frame may be split at any byte, after a whole one", async () => {
  const reader = await hub.subscriber("split");
  const raw = await hub.connectRaw();
  const data = "é漢😀".repeat(12);
  const bytes = frame(text, publishing("split", data));
  for (const cut of range(1, bytes.length - 1)) {
    raw.write(jsonFrame({ t: "ping" }), bytes.subarray(0, cut));
    expect((await raw.nextJson()).t).toBe("pong");
    raw.write(bytes.subarray(cut));
    expect(await raw.nextJson()).toMatchObject({ t: "ok", seq: cut });
    expect((await reader.next()).data).toBe(data);
  }
});

test("a message may be fragmented at any byte, with control frames between", async () => {
  const reader = await hub.subscriber("pieces");
  const raw = await hub.connectRaw();
  const message = publishing("pieces", "é漢😀");
  for (const cut of range(0, message.length)) {
    raw.write(frame(text, message.subarray(0, cut), more), frame(ping, `${cut}`), frame(pong, "unasked"));
    expect(await raw.nextFrame()).toEqual({ opcode: pong, payload: Buffer.from(`${cut}`) });
    raw.write(frame(continuation, message.subarray(cut), more), frame(continuation));
    expect((await raw.nextJson()).t).toBe("ok");
    expect((await reader.next()).data).toBe("é漢😀");
  }
});

test("a message of exactly the size limit passes, whole or in fragments", async () => {
  const raw = await hub.connectRaw();
  const message = pingOfSize(maxSize);
  raw.write(
    frame(text, message),
    frame(text, message.slice(0, 600), more),
    frame(continuation, message.slice(600)),
  );
  expect([(await raw.nextJson()).t, (await raw.nextJson()).t]).toEqual(["pong", "pong"]);
});

const inData = (bytes) =>
  Buffer.concat([Buffer.from('{"t":"pub","ch":"calm","data":"'), Buffer.from(bytes), Buffer.from('"}')]);

test.for([
  ["an unmasked frame", 1002, [frame(text, "{}", { masked: false })]],
  ...[1, 2, 4].map((reserved) => [`reserved bits ${reserved}`, 1002, [frame(text, "{}", { reserved })]]),
  ...[3, 7, 11, 15].map((opcode) => [`opcode ${opcode}`, 1002, [frame(opcode)]]),
  ["a continuation of nothing", 1002, [frame(continuation, "{}")]],
  ["a new message inside a fragmented one", 1002, [frame(text, "{", more), frame(text, "}")]],
  ["a fragmented ping", 1002, [frame(ping, "", more)]],
  ["a ping of 126 bytes", 1002, [frame(ping, "x".repeat(126))]],
  ["a Close frame of one byte", 1002, [frame(close, [3])]],
  ...[999, 1005, 1006, 2999, 5000].map((code) => [`the close code ${code}`, 1002, [closeFrame(code)]]),
  ["a binary message", 1003, [frame(binary, '{"t":"ping"}')]],
  ["a stray continuation byte", 1007, [frame(text, inData([0x80]))]],
  ["an overlong encoding", 1007, [frame(text, inData([0xc0, 0xaf]))]],
  ["an encoded surrogate", 1007, [frame(text, inData([0xed, 0xa0, 0x80]))]],
  ["a code point past U+10FFFF", 1007, [frame(text, inData([0xf4, 0x90, 0x80, 0x80]))]],
  ["fragments that end inside a character", 1007, [frame(text, [0xe6], more), frame(continuation, [0xbc])]],
  ["a close reason that is not UTF-8", 1007, [closeFrame(1000, [0xff])]],
  ["a message one byte too large", 1009, [frame(text, pingOfSize(maxSize + 1))]],
  ["only the header of a large frame", 1009, [frame(text, "", { length: maxSize + 1 })]],
  ["only the header of a huge frame", 1009, [frame(text, "", { length: 2n ** 62n })]],
  [
    "only the header of a fragment too many",
    1009,
    [frame(text, pingOfSize(600), more), frame(continuation, "", { length: 600 })],
  ],
])("%s closes with %i, after earlier replies and before later frames", async ([, code, frames]) => {
  const raw = await hub.connectRaw();
  raw.write(jsonFrame({ t: "ping" }), ...frames);
  expect((await raw.nextJson()).t).toBe("pong");
  raw.write(frame(text, publishing("calm", "too late")));
  const reason = { 1003: "binary_not_supported", 1009: "message_too_big" }[code] ?? expect.any(String);
  expect(await raw.untilClose()).toEqual({ code, reason, before: [] });
  expect(await raw.closed).toHaveLength(0);
});

test("a client that keeps sending still learns the close code, without a reset", async () => {
  const raw = await hub.connectRaw();
  raw.write(frame(text, Buffer.alloc(1024 * 1024, " ")));
  expect((await raw.untilClose()).code).toBe(1009);
  await raw.closed;
  expect(raw.error).toBeUndefined();
});

test.for([1000, 3000, 4999])("a client's Close %i is echoed", async (code) => {
  const raw = await hub.connectRaw();
  raw.write(closeFrame(code, "done"));
  expect((await raw.untilClose()).code).toBe(code);
  expect(await raw.closed).toHaveLength(0);
});

test("publishes sent just before a Close are delivered", async () => {
  const reader = await hub.subscriber("parting");
  const raw = await hub.connectRaw();
  raw.write(...range(1, 20).map((data) => frame(text, publishing("parting", data))), closeFrame(1000));
  expect((await reader.take(20)).map(({ data }) => data)).toEqual(range(1, 20));
});

test("connections that vanish with requests in flight harm nobody", async () => {
  const requests = ["sub", "presence", "unsub", "sub"].map((t) => jsonFrame({ t, ch: "calm", last: 50 }));
  const witness = await hub.subscriber("lobby");
  const usersOf = async (client, ch) => (await client.request("presence", { ch })).users.toSorted();
  for (const cut of range(1, 40)) {
    // The lobby shows when the server has let go of a connection, whatever became of its requests.
    const raw = await hub.connectRaw(user(`gone${cut}`));
    raw.write(jsonFrame({ t: "sub", ch: "lobby" }));
    await eventually(() => usersOf(witness, "lobby")).toContain(`gone${cut}`);
    raw.write(Buffer.concat(requests).subarray(0, -cut * 3));
    // A reset may discard what is unread, so every other connection waits until its first request is answered.
    while (cut % 2 === 0 && (await raw.nextJson()).ch !== "calm");
    raw.socket.resetAndDestroy();
  }
  await eventually(() => usersOf(witness, "lobby")).toEqual(["u1"]);
  await eventually(() => usersOf(bystander, "calm")).toEqual(["u1"]);
});
