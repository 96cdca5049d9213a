// REST reads and writes under row-level security, against a Node and `pg` server and the released build.
//
//   run.js [--only ROW[,ROW]] [--server NAME[,NAME]] [--runs N] [--seconds S] [--round-trip MS]
//
// With --round-trip, a relay puts the database that far away.
// A refusal, or an answer on which the servers differ, fails the run. A missed target only shows in the table.
import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { startRelay } from "../../tests/support/relay.js";
import { compare, withSpread } from "../support/compare.js";
import { tokenFor, userNames, withCluster } from "../support/database.js";
import { comparable } from "../support/node-backend.js";
import { runBenchmark } from "../support/options.js";
import { putLoad, secret, startFanlight, startPeer } from "../support/processes.js";
import { startReleased } from "../support/released.js";
import { markdownTable, percent, perSecond, times } from "../support/table.js";

const target = 2;
const poolSize = 20;
const tokens = userNames(1000).map(tokenFor);
const newest = "orderBy=created_at:desc&limit=50";

// `path` gets the user's index. Each row by id is one that this user may see.
const rows = {
  notes: { title: "newest 50 of one's own 100 `notes`", path: () => `notes?${newest}` },
  tasks: { title: "newest 50 of a team's 1,000 `tasks`", path: () => `tasks?team_id=eq.1&${newest}` },
  note: { title: "one of `notes` by id", path: (index) => `notes/${1000 + index}` },
  task: { title: "one of `tasks` by id", path: (index) => `tasks/${100 * (index + 1)}` },
  // Last, since they change what the others read.
  update: {
    title: "change one of `notes` by id",
    method: "PATCH",
    path: (index) => `notes/${1000 + index}`,
    body: { title: "changed", done: true },
  },
  create: {
    title: "add one of `tasks`",
    method: "POST",
    path: () => "tasks",
    body: { team_id: 1, title: "new" },
  },
};

const settingsFor = (url) => ({
  database: { url, role: "app_user", pool_size: poolSize },
  collections: { notes: {}, tasks: {} },
});

const starters = {
  fanlight: (url) => startFanlight(settingsFor(url)),
  released: (url) => startFanlight(settingsFor(url), startReleased),
  node: (url) =>
    startPeer([process.execPath, fileURLToPath(new URL("node-rest.js", import.meta.url))], {
      SECRET: secret,
      DATABASE_URL: url,
      POOL_SIZE: poolSize,
    }),
};

async function sampleAnswers(server, { method, path, body }) {
  const answers = [];
  for (let index = 0; index < tokens.length; index += 37) {
    const headers = { Authorization: `Bearer ${tokens[index]}` };
    const response = await fetch(server.http + path[index], { method, body, headers });
    const text = await response.text();
    assert.ok(response.ok, `${path[index]} answered ${response.status}: ${text}`);
    // No two new rows have the same id and time.
    answers.push({ ...comparable(text), ...(method === "POST" && { id: 0, created_at: 0 }) });
  }
  return answers;
}

// One server runs at a time, or Fanlight's capture would slow the other's writes.
async function measureRow(name, url, { servers, runs, seconds }) {
  const { path, method = "GET", body } = rows[name];
  const paths = tokens.map((_, index) => `/api/data/${path(index)}`);
  const load = {
    kind: "get",
    connections: 64,
    method,
    path: paths,
    token: tokens,
    ...(body && { body: JSON.stringify(body) }),
  };
  let expected;
  const { fanlight, released, node } = await compare(name, servers, runs, async (serverName) => {
    const server = await starters[serverName](url);
    try {
      const answers = await sampleAnswers(server, load);
      expected ??= answers;
      assert.deepEqual(answers, expected);
      // One run is thrown away, in which Node compiles its code and the pools fill.
      await putLoad(server, load, seconds);
      return await putLoad(server, load, seconds);
    } finally {
      await server.stop();
    }
  });
  const cell = (figures) =>
    figures ? `${withSpread(figures, "rate", perSecond)} [${percent(figures.server_cpu)}]` : "";
  const ratio = fanlight && node && fanlight.rate / node.rate;
  const verdict = ratio >= target ? "yes" : "NO";
  return {
    Row: name,
    Load: rows[name].title,
    Fanlight: cell(fanlight),
    Node: cell(node),
    Ratio: ratio ? times(ratio) : "",
    Target: `${target}x`,
    Met: ratio ? verdict : "",
    Released: cell(released),
    "To released": fanlight && released ? times(fanlight.rate / released.rate) : "",
  };
}

async function benchmark(cluster, options) {
  await cluster.query(
    "workload",
    "grant insert, update on notes, tasks to app_user; grant usage on tasks_id_seq to app_user",
  );
  const url = new URL(cluster.url("workload"));
  const relay = await startRelay(cluster.port);
  relay.delay = () => options["round-trip"] / 2;
  if (options["round-trip"]) url.port = relay.port;
  const table = [];
  try {
    for (const name of options.rows) table.push(await measureRow(name, url.href, options));
  } finally {
    await relay.stop();
  }
  console.log(`\n${markdownTable(table)}\n`);
  console.log(
    `Medians of ${options.runs} interleaved runs of ${options.seconds} s (lowest to highest); 1,000 users, 64 connections.`,
  );
  console.log(
    "In square brackets: the server's own share of a core. PostgreSQL runs on any core, with fsync off.",
  );
}

const wanted = {
  rows: Object.keys(rows),
  servers: Object.keys(starters),
  runs: 3,
  seconds: 1.5,
  counts: { "round-trip": undefined },
};
await runBenchmark(wanted, (options) => withCluster({}, (cluster) => benchmark(cluster, options)));
