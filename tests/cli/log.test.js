import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect } from "vitest";
import { eventually, range, test } from "../support/hub.js";
import { binary, secret } from "../support/server.js";
import { sign } from "../support/tokens.js";
import { folderWith } from "./run.js";

const linesOf = (server) =>
  server
    .rawLog()
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test("off a terminal each line is JSON, whatever text it quotes", async ({ serve }) => {
  const { server } = await serve();
  await server.reload({ hub: { 'a"\n\u001b[2J\u009b': 1 } });
  for (const line of linesOf(server))
    expect(line).toEqual({
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      level: expect.stringMatching(/^(info|warning|error)$/),
      message: expect.stringMatching(/^\P{Cc}+$/u),
    });
  expect(linesOf(server)).toContainEqual(
    expect.objectContaining({ level: "error", message: expect.stringContaining("[2J") }),
  );
});

test("on a terminal it is text", async () => {
  const env = {
    PATH: process.env.PATH,
    FANLIGHT_CONFIG: `[server]\nport = 0\n[auth]\nsecret = "${secret}"`,
    BINARY: binary,
  };
  const terminal = spawn("script", ["--quiet", "--command", 'exec "$BINARY" serve', "/dev/null"], {
    env,
    cwd: folderWith(),
  });
  let screen = "";
  terminal.stdout.on("data", (text) => {
    screen += text;
  });
  try {
    await eventually(() => screen).toMatch(/^\d{4}-\S+Z \S*info\S* listening on http:/m);
  } finally {
    terminal.stdin.write("\u0003");
    await once(terminal, "close");
  }
});

test("a flood of one kind of line is cut short and counted, and hides no other", async ({ serve }) => {
  const hub = await serve();
  const mistakes = { hub: Object.fromEntries(range(1, 15).map((number) => [`mistake_${number}`, 1])) };
  const dropped = async () => (await hub.metrics()).fanlight_log_lines_dropped_total;
  let reloads = 0;
  for (; (await dropped()) < 30; reloads++)
    expect(await hub.server.reload(mistakes)).toContain("the old one stays");
  const written = linesOf(hub.server).filter(({ message }) => message.includes("mistake_"));
  expect(written.length + (await dropped())).toBe(15 * reloads);
  await eventually(() => hub.server.reload(mistakes)).toMatch(/\(\d+ like it were left out\)/);
});

test("refused tokens and messages stay out of it", async ({ serve }) => {
  const hub = await serve({ server: { control_token: `control-${secret}` } });
  const token = sign({ sub: "ada", exp: 1 });
  const socket = await hub.open();
  socket.send({ t: "hello", v: 1, token });
  await socket.closed;
  await hub.http("GET", `/api/events?channel=a&token=${token}`);
  await hub.http("POST", "/api/publish", {
    headers: { Authorization: `Bearer control-${secret}` },
    body: "private words",
  });
  for (const text of [token, secret, "private words"]) expect(hub.server.rawLog()).not.toContain(text);
});
