// A PostgreSQL cluster of a test's own, on a free loopback port.
import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import {
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { rename } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "./ports.js";

const debianVersions = "/usr/lib/postgresql";
const binaries =
  process.env.FANLIGHT_TEST_POSTGRES ??
  join(debianVersions, String(Math.max(...readdirSync(debianVersions))), "bin");

export const postgresProgram = (name) => join(binaries, name);

// PostgreSQL and PgBouncer refuse to run as root.
export const unprivileged = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

export function privateFolder(parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, "fanlight-postgres-"));
  if (unprivileged.uid) chownSync(folder, unprivileged.uid, unprivileged.gid);
  return folder;
}

const initFlags = ["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8"];

const copyFolder = (from, to) => promisify(execFile)("cp", ["-a", `${from}/.`, to]);

// A copy of an empty cluster costs a fraction of what initdb does, so each build of PostgreSQL makes only one.
async function emptyCluster() {
  const program = postgresProgram("postgres");
  const maker = [program, statSync(program).ctimeMs, process.getuid(), initFlags];
  const name = createHash("sha256").update(JSON.stringify(maker)).digest("hex").slice(0, 16);
  const kept = fileURLToPath(new URL(`../../build/empty-clusters/${name}`, import.meta.url));
  if (existsSync(kept)) return kept;
  const made = privateFolder();
  await promisify(execFile)(postgresProgram("initdb"), [...initFlags, made], { ...unprivileged, cwd: made });
  mkdirSync(dirname(kept), { recursive: true });
  const draft = mkdtempSync(kept);
  await copyFolder(made, draft);
  rmSync(made, { recursive: true });
  // Another test file may have been first.
  await rename(draft, kept).catch(() => rmSync(draft, { recursive: true }));
  return kept;
}

// `settings` are server parameters, such as { wal_level: "replica" }. The superuser is `postgres`.
export async function startPostgres(settings = {}, parentFolder = undefined) {
  const folder = privateFolder(parentFolder);
  await copyFolder(await emptyCluster(), folder);
  return serveFolder(folder, settings);
}

async function serveFolder(folder, settings) {
  const options = { ...unprivileged, cwd: folder };
  const port = await freePort();
  const flags = Object.entries({
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: "",
    wal_level: "logical",
    max_connections: 300,
    max_replication_slots: 50,
    max_wal_senders: 50,
    fsync: "off",
    ...settings,
  }).map(([name, value]) => `--${name}=${value}`);
  const url = (database = "postgres", user = "postgres") =>
    `postgres://${user}@127.0.0.1:${port}/${database}`;
  let child;
  let log = "";
  let databases = 0;

  async function start() {
    child = spawn(postgresProgram("postgres"), ["-D", folder, ...flags], options);
    const since = log.length;
    await new Promise((ready, failed) => {
      child.stderr.on("data", (text) => {
        log += text;
        if (/ready to accept (read-only )?connections/.test(log.slice(since))) ready();
      });
      child.on("exit", () => failed(new Error(`PostgreSQL ended:\n${log}`)));
    });
  }

  // SIGINT is a clean, quick stop; SIGQUIT is a crash.
  async function halt(signal = "SIGINT") {
    if (child.exitCode !== null || child.signalCode !== null) return;
    child.kill(signal);
    await once(child, "exit");
  }

  // The client outlives the server quietly; its next query fails.
  async function connect(database, user) {
    const client = new pg.Client(url(database, user));
    client.on("error", () => {});
    await client.connect();
    return client;
  }

  // Runs `sql` on a connection of its own, and returns the last statement's rows.
  async function query(database, sql, values) {
    const client = await connect(database);
    const result = await client.query(sql, values).finally(() => client.end());
    return [result].flat().at(-1).rows;
  }

  await start();
  return {
    port,
    url,
    connect,
    query,
    start,
    halt,
    log: () => log,
    // Gives a copy of this cluster, on a port of its own. This one comes back as a standby that follows nobody.
    async handOver() {
      await halt();
      const copy = privateFolder();
      await copyFolder(folder, copy);
      writeFileSync(join(folder, "standby.signal"), "");
      const [successor] = await Promise.all([serveFolder(copy, settings), start()]);
      return successor;
    },
    // Roles belong to the whole cluster; everything else in `sql` to the new database.
    async createDatabase(sql = "") {
      const name = `test${++databases}`;
      await query("postgres", `create database ${name}`);
      await query(name, sql);
      return {
        name,
        url: (user) => url(name, user),
        connect: (user) => connect(name, user),
        query: (text, values) => query(name, text, values),
      };
    },
    async stop() {
      await halt("SIGQUIT");
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
