// The commands that start a server or talk to one.
import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { freePort } from "../support/ports.js";
import { binary, launch, secret, startServer } from "../support/server.js";
import { auth, folderWith, run, runWith, start } from "./run.js";

const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 10 });
const messagesOf = (tail) =>
  tail.stdout
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const failure = (message) => ({ code: 1, stdout: "", stderr: expect.stringContaining(message) });

// A server, and a way to run commands against it.
async function startHub(settings) {
  const server = await startServer(settings);
  let stopped;
  const stop = () => {
    stopped ??= server.stop();
    return stopped;
  };
  onTestFinished(stop);
  const command = (args, { env, input } = {}) =>
    start([...args, server.configPath], { env: { FANLIGHT_SERVER_PORT: server.port, ...env }, input });
  return {
    ...server,
    stop,
    run: (args, options) => command(args, options).ended,
    async tail(...args) {
      const tail = command(["tail", ...args]);
      await until(() => expect(tail.stderr).toContain("following"));
      return tail;
    },
  };
}

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

describe("serve and demo", () => {
  test("serve runs on variables alone", async () => {
    const server = await launch([binary, "serve"], {
      cwd: folderWith(),
      env: { PORT: "0", JWT_SECRET: secret },
    });
    onTestFinished(server.stop);
    expect((await fetch(`${server.http}/healthz`)).status).toBe(200);
  });

  test("serve fails when its port is taken", async () => {
    const port = await listen(createServer());
    expect(await runWith(auth, ["serve"], { env: { PORT: port } })).toEqual(failure(`${port}`));
  });

  test("demo serves a page with no config file", async () => {
    const server = await launch([binary, "demo", "--port", "0", "--host", "localhost"], {
      cwd: folderWith(),
    });
    onTestFinished(server.stop);
    expect((await fetch(server.http)).headers.get("content-type")).toContain("text/html");
  });
});

describe("publish and status", () => {
  test("publish names the event, through the backend API", async () => {
    const control_token = "a-control-token-for-tests";
    const hub = await startHub({ server: { control_token } });
    await hub.run(["publish", "news", "1", "--event", "posted", "--from", "u1"]);
    const history = await fetch(`${hub.http}/api/history?channel=news`, {
      headers: { Authorization: `Bearer ${control_token}` },
    });
    expect((await history.json()).messages).toMatchObject([{ event: "posted", from: "u1", data: 1 }]);
    const closed = await startHub();
    expect(await closed.run(["publish", "news", "1", "--event", "posted"])).toEqual(
      failure("server.control_token"),
    );
  });

  test("they print the server's answers, using the control token", async () => {
    const hub = await startHub({ server: { control_token: "a-control-token-for-tests" } });
    expect(JSON.parse((await hub.run(["publish", "status", "-5"])).stdout)).toEqual({ seq: 1, delivered: 0 });
    expect(JSON.parse((await hub.run(["status"])).stdout)).toMatchObject({ channels: 1, published: 1 });

    const env = { FANLIGHT_SERVER_CONTROL_TOKEN: "another-control-token" };
    expect(await hub.run(["status"], { env })).toEqual(failure("server.control_token"));
  });

  test("without a control token they name the settings that would open the server", async () => {
    const hub = await startHub({ server: { trust_loopback: undefined } });
    for (const args of [["status"], ["publish", "news", "1"]])
      expect(await hub.run(args)).toEqual(failure("set server.trust_loopback = true"));
    await hub.tail("news");
  });

  test("a wildcard host is called on loopback", async () => {
    const hub = await startHub();
    expect((await hub.run(["status"], { env: { FANLIGHT_SERVER_HOST: "0.0.0.0" } })).code).toBe(0);
  });

  test("a message that is too large or not JSON fails", async () => {
    const hub = await startHub();
    const publish = (input) => hub.run(["publish", "news", "-"], { input });
    expect(await publish(JSON.stringify("x".repeat(2_000_000)))).toEqual(failure("answered 413"));
    expect(await publish("{")).toEqual(failure("not JSON"));
  });

  test("with a control token, publish needs no RealWeb and takes any name", async () => {
    const hub = await startHub({ server: { control_token: "c".repeat(32) }, realweb: { enabled: false } });
    expect(JSON.parse((await hub.run(["publish", "doc:ü", "1"])).stdout)).toEqual({ seq: 1, delivered: 0 });
  });

  test.each([[["status"]], [["publish", "news", "1"]], [["tail", "news"]]])(
    "%j says why it finds no hub",
    async (args) => {
      const other = createServer((_request, response) => response.end("<html>"));
      const port = await listen(other);
      const attempt = (env) => runWith(auth, args, { env: { PORT: port, ...env } });
      expect(await attempt()).toEqual(failure(`127.0.0.1:${port}`));
      expect(await attempt({ PORT: "0" })).toEqual(failure("server.port is 0"));
      expect(await attempt({ FANLIGHT_REALWEB_ENABLED: "false" })).toEqual(
        failure("realweb.enabled is false"),
      );
      await once(other.close(), "close");
      expect(await attempt()).toEqual(failure(`nothing listens on 127.0.0.1:${port}`));
    },
  );

  test("a server that never answers is given up on", async () => {
    const port = await listen(createServer(() => {}));
    expect(await run(["status"], { env: { PORT: port, JWT_SECRET: secret } })).toEqual(failure("timed out"));
  });
});

describe("tail", () => {
  test("prints the last messages and then new ones, a line each and digit for digit", async () => {
    const hub = await startHub({ realweb: { path: "/ws" } });
    for (const data of ["1", "{}", "[3,4]"]) await hub.run(["publish", "news", data]);
    const tail = await hub.tail("news", "--last", "2");
    const input = '{\r\n"n": 123456789012345678901234567890,\n"text": "é\\n"\n}\n';
    await hub.run(["publish", "news", "-", "--from", "u1"], { input });

    await until(() => expect(messagesOf(tail)).toHaveLength(3));
    expect(messagesOf(tail)).toMatchObject([
      { ch: "news", seq: 2, data: {} },
      { seq: 3, data: [3, 4] },
      { seq: 4, from: "u1", data: { text: "é\n" } },
    ]);
    expect(tail.stdout).toContain("123456789012345678901234567890");
  });

  test("without a secret it reads public channels only", async () => {
    const hub = await startHub({ auth: { secret: undefined }, hub: { public_channels: ["news"] } });
    await hub.run(["publish", "news", '"before"']);
    const tail = await hub.tail("news");
    await hub.run(["publish", "news", '"after"']);
    await until(() => expect(messagesOf(tail)).toMatchObject([{ data: "after" }]));
    expect(await hub.run(["tail", "private"])).toEqual(failure("refused private: forbidden"));
  });

  test("fails when the server has another secret", async () => {
    const hub = await startHub();
    const env = { JWT_SECRET: `other-${secret}` };
    expect(await hub.run(["tail", "news"], { env })).toEqual(failure("token_invalid"));
  });

  test("outlasts a restart, and reports the gap", async () => {
    const server = { port: await freePort() };
    const first = await startHub({ server });
    const tail = await first.tail("news");
    await first.run(["publish", "news", '"old"']);
    await first.stop();
    const second = await startHub({ server });
    await second.run(["publish", "news", '"new"']);

    await until(() => expect(messagesOf(tail)).toMatchObject([{ data: "old" }, { data: "new" }]));
    await until(() => expect(tail.stderr).toContain("gap"));
  });

  test("answers pings, and resumes from the last message it printed when its token runs out", async () => {
    const http = createServer();
    const requests = [];
    new WebSocketServer({ server: http }).on("connection", (socket) => {
      const send = (frame) => socket.send(JSON.stringify(frame));
      socket.on("pong", () => socket.close(4001, "token_expired"));
      socket.on("message", (text) => {
        const frame = JSON.parse(text);
        if (frame.t === "hello") return send({ t: "welcome", heartbeat: 25 });
        if (requests.push(frame) > 1) return;
        // It closes part of the way through the replay.
        send({ t: "ok", id: frame.id, seq: 9, epoch: "e1", gap: false, replayed: 3 });
        send({ t: "msg", ch: "news", seq: 7, data: null });
        socket.ping();
      });
    });
    start(["tail", "news", "--last", "3"], { env: { PORT: await listen(http), JWT_SECRET: secret } });

    await until(() => expect(requests).toHaveLength(2));
    expect(requests).toEqual([
      { t: "sub", id: 1, ch: "news", last: 3 },
      { t: "sub", id: 1, ch: "news", since: 7, epoch: "e1" },
    ]);
  });
});
