// The measurements that are not about a write's delay.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";
import { median } from "../support/compare.js";
import { tokenFor } from "../support/database.js";

// Drops every subscriber, and brings all back at once.
export async function measureReconnect({ crowd, server }) {
  const workerData = { http: server.http, ws: server.ws, token: tokenFor("u1") };
  const bystander = new Worker(new URL("bystander.js", import.meta.url), { workerData });
  try {
    await once(bystander, "message");
    crowd.drop();
    const start = performance.now();
    const reconnect = async () => {
      await crowd.connect(crowd.members);
      bystander.postMessage("done");
      return performance.now() - start;
    };
    const [ms, [{ rest, channel }]] = await Promise.all([reconnect(), once(bystander, "message")]);
    return {
      ms,
      restMs: rest.longestMs,
      channelMs: channel.longestMs,
      refusals: rest.refusals + channel.refusals,
    };
  } finally {
    await bystander.terminate();
  }
}

export function residentBytes({ pid }) {
  return 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
}

// Updates a second, by 16 writers of one random note at a time.
export async function updateRate(url, seconds) {
  const flags = [
    "--no-vacuum",
    "--protocol=prepared",
    "--client=16",
    "--file=-",
    `--time=${Math.ceil(seconds)}`,
  ];
  const running = promisify(execFile)("pgbench", [...flags, url]);
  running.child.stdin.end("\\set id random(1, 100000)\nupdate notes set done = not done where id = :id;\n");
  return Number(/^tps = ([\d.]+)/m.exec((await running).stdout)[1]);
}

// The delays of one user's frames while another user reads a result of 60 MB five times.
export async function delaysBesideLargeReads({ crowd, server, pool }) {
  const url = `${server.http}/api/data/documents?limit=1000&count=none`;
  const flags = ["--silent", "--fail", "--header", `Authorization: Bearer ${tokenFor("u1")}`];
  const reads = Array.from({ length: 5 }, () => [url, "--output", "/dev/null"]);
  let isReading = true;
  const reading = promisify(execFile)("curl", [...flags, ...reads.flat()]).finally(() => {
    isReading = false;
  });
  const delays = [];
  const write = async () => {
    while (isReading) {
      const start = performance.now();
      const frames = crowd.nextFrames(crowd.members);
      await Promise.all([frames, pool.query("insert into notes (owner, title) values ('u500', 'new')")]);
      delays.push(performance.now() - start);
      await pause(25);
    }
  };
  await Promise.all([reading, write()]);
  return { usual: median(delays), longest: Math.max(...delays), frames: delays.length };
}
