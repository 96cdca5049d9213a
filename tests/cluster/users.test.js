import { describe, expect, test } from "vitest";
import { hasIds, outcome } from "../rebase/stage.js";
import { sign, unixNow, user } from "../support/tokens.js";
import { backends, clusterOf, signIn } from "./stage.js";

const control_token = "a-control-token-for-tests-0123456789";

async function order(node, path) {
  const headers = { Authorization: `Bearer ${control_token}` };
  return node.http("POST", `/api/users/${path}`, { headers });
}

async function connectEverywhere(nodes, claims) {
  return Promise.all(nodes.flatMap((node) => [node.subscriber("a", claims), signIn(node, claims)]));
}

const closeCodes = (clients) => Promise.all(clients.map(async (client) => (await client.closed).code));

describe.each(backends)("on %s", (backend) => {
  test("a revocation ends the user's sockets on every node, and holds on one that starts later", async () => {
    const { nodes, add, stopNode } = await clusterOf(2, backend, { server: { control_token } });
    const claims = { ...user(), iat: unixNow() };
    const clients = await connectEverywhere(nodes, claims);
    const bystander = await nodes[1].subscriber("a", user("u2"));
    expect((await order(nodes[0], "u1/revoke")).status).toBe(200);
    await (await nodes[0].connect(user("u2"))).request("pub", { ch: "a", data: "secret" });
    expect(await bystander.next()).toMatchObject({ data: "secret" });
    expect(await closeCodes(clients)).toEqual([4001, 4001, 4001, 4001]);
    expect(JSON.stringify(clients.map((client) => client.frames ?? client.received()))).not.toContain(
      "secret",
    );

    const verdict = async (node) =>
      outcome(await (await signIn(node, user("u2"))).authenticate(sign(claims)));
    for (const node of nodes) {
      expect(await verdict(node)).toBe("SESSION_REVOKED");
      await stopNode(node);
    }
    expect(await verdict(await add())).toBe("SESSION_REVOKED");
  });

  test("a postdated token that one node has seen is revoked on all when the answer comes", async () => {
    const { nodes } = await clusterOf(3, backend, { server: { control_token } });
    const claims = { ...user(), iat: unixNow() + 25 };
    await nodes[1].connect(claims);
    expect((await order(nodes[0], "u1/revoke")).status).toBe(200);
    for (const node of nodes.toReversed())
      expect(outcome(await (await signIn(node, user("u2"))).authenticate(sign(claims)))).toBe(
        "SESSION_REVOKED",
      );
  });

  test("a disconnect counts all nodes' sockets, and says so if a node did not answer", async () => {
    const { nodes } = await clusterOf(2, backend, { server: { control_token } });
    const clients = await connectEverywhere(nodes, user());
    expect(JSON.parse((await order(nodes[0], "u1/disconnect")).body)).toEqual({ disconnected: 4 });
    await closeCodes(clients);

    const client = await signIn(nodes[1]);
    process.kill(nodes[1].server.pid, "SIGSTOP");
    const answer = await order(nodes[0], "u1/disconnect").finally(() =>
      process.kill(nodes[1].server.pid, "SIGCONT"),
    );
    expect(answer).toMatchObject({ status: 503, body: expect.stringContaining("did not answer") });
    await client.closed;
  });

  test("with capture off, a write on one node refreshes the other's subscribers", async () => {
    const { nodes } = await clusterOf(
      2,
      backend,
      {
        database: { role: "app_user", capture: "off" },
        live: { recheck_interval: "30s" },
        collections: { notes: {} },
      },
      `create role app_user; create table notes (id int primary key); alter table notes enable row level security;
       create policy everyone on notes using (true); grant all on notes to app_user`,
    );
    const list = (await signIn(nodes[1], { sub: "u2" })).subscribe({ path: "notes" });
    await list.until(hasIds());
    const headers = { Authorization: `Bearer ${sign({ sub: "u1" })}`, "Content-Type": "application/json" };
    expect((await nodes[0].http("POST", "/api/data/notes", { headers, body: '{"id":7}' })).status).toBe(201);
    await expect.poll(() => list.latest.rows, { timeout: 12_000 }).toEqual([{ id: 7 }]);
  });
});
