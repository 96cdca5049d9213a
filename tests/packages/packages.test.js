// Each package, installed where the source tree cannot be reached.
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { folderWith } from "../cli/run.js";
import { makeCertificate } from "../support/certificates.js";
import { eventually } from "../support/hub.js";
import { startPostgres } from "../support/postgres.js";
import { binary, launch } from "../support/server.js";
import { startReceiver } from "../webhooks/receiver.js";
import { insideOnly, insideSystem, makeSystem, run, withoutCheckout } from "./roots.js";

const SETUP_MS = 300_000;
const folder = mkdtempSync(join(tmpdir(), "fanlight-packages-"));
const [packages, project] = [join(folder, "packages"), join(folder, "project")];
const packageFile = (ending) =>
  join(
    packages,
    readdirSync(packages).find((name) => name.endsWith(ending)),
  );
let postgres;

// A user of the demo, who writes a row and waits for the live query to show it.
const visitor = `
  import { createClient } from "fanlight";
  import { WebSocket } from "./ws/wrapper.mjs";
  const baseUrl = process.argv[2];
  const { token } = await (await fetch(baseUrl + "/demo/token?user=u1")).json();
  const client = createClient({ baseUrl, token, WebSocket });
  const { seq } = await client.realtime.channel("demo/chat").publish("say", "hello");
  const title = await new Promise((shown, failed) => {
    let written;
    client.data.tasks.listen({}, ({ data }) => {
      written ??= client.data.tasks.create({ title: "installed" }).catch(failed);
      if (data.length) shown(data[0].title);
    }, failed);
  });
  client.close();
  console.log(seq, title);`;

beforeAll(async () => {
  await run(["packaging/make-packages", dirname(binary), packages]);
  cpSync("node_modules/ws", join(project, "ws"), { recursive: true });
  writeFileSync(join(project, "package.json"), "{}");
  writeFileSync(join(project, "visitor.mjs"), visitor);
  await run([...withoutCheckout(project), "npm", "install", "--offline", "--no-audit", packageFile(".tgz")]);
  postgres = await startPostgres();
}, SETUP_MS);

afterAll(async () => {
  await postgres?.stop();
  rmSync(folder, { recursive: true });
});

async function start(command) {
  const server = await launch(command, { cwd: folderWith() });
  onTestFinished(server.stop);
  return server;
}

async function expectTheDemoToWork(fanlight) {
  const database = await postgres.createDatabase();
  const demo = await start([...fanlight, "demo", "--port", "0", "--database", database.url()]);
  await eventually(async () => (await fetch(`${demo.http}/readyz`)).status).toBe(200);
  expect(await (await fetch(demo.http)).text()).toContain("app.js");
  expect(await (await fetch(`${demo.http}/app.js`)).text()).toContain("/demo/token");
  expect(await run([...withoutCheckout(project), "node", "visitor.mjs", demo.http])).toBe("1 installed\n");
}

test("cmake --install gives a stripped program that runs the demo", async () => {
  const prefix = folderWith();
  await run(["cmake", "--install", dirname(binary), "--strip", "--prefix", prefix]);
  expect(await run(["readelf", "--sections", join(prefix, "bin/fanlight")])).not.toContain(".debug");
  const fanlight = [...withoutCheckout(prefix), "bin/fanlight"];
  await expect(run([...withoutCheckout(prefix), "ls", binary])).rejects.toThrow("No such file");
  await expectTheDemoToWork(fanlight);
  const env = { ...process.env, FANLIGHT_AUTH_SECRET: "s".repeat(32) };
  expect(await run([...fanlight, "token", "share/fanlight/fanlight.example.toml"], { env })).toMatch(/^ey/);
});

describe("the tarball, in a root that holds nothing else,", () => {
  async function unpack(files) {
    const root = folderWith(files);
    mkdirSync(join(root, "opt"));
    await run([
      "tar",
      "-xf",
      packageFile(".tar.gz"),
      "--no-same-owner",
      "--strip-components=1",
      "-C",
      join(root, "opt"),
    ]);
    return root;
  }

  test("runs the demo, also through a link", async () => {
    const root = await unpack();
    symlinkSync("opt/bin/fanlight", join(root, "link"));
    await expectTheDemoToWork([...insideOnly(root), "/link"]);
    expect(readdirSync(join(root, "opt/share/doc/fanlight/licences"))).toEqual(
      expect.arrayContaining(["SOURCES", "libc6", "libpq5", "react"]),
    );
  });

  test("finds hosts and authorities where another distribution keeps them", async () => {
    const { cert, key, remove } = makeCertificate({ hosts: "DNS:backend.test" });
    onTestFinished(remove);
    const receiver = await startReceiver({ cert, key });
    const { url, secret } = receiver.entry();
    const root = await unpack({
      "etc/hosts": "127.0.0.1 backend.test\n",
      "etc/nsswitch.conf": "hosts: myhostname resolve [!UNAVAIL=return] files\n",
      "etc/pki/tls/certs/ca-bundle.crt": cert,
      "fanlight.toml": `server.port = 0
        hub.public_channels = ["news"]
        webhooks = [{ url = "${url.replace("127.0.0.1", "backend.test")}", secret = "${secret}", events = ["channel_occupied"] }]`,
    });
    const server = await start([...insideOnly(root), "/opt/bin/fanlight", "serve"]);
    const stream = await fetch(`${server.http}/api/events?channel=news`);
    expect(await receiver.next()).toEqual(["channel_occupied news"]);
    await stream.body.cancel();
  });
});

describe("the .deb, on a system with only what it depends on,", () => {
  const root = join(folder, "debian");
  const config = "/etc/fanlight/fanlight.toml";
  const settings = () => readFileSync(join(root, config), "utf8");
  const secrets = () => settings().match(/\b[0-9a-f]{48,}\b/g);
  // An ordinary user's namespace has one account, so fakeroot keeps track of who owns what.
  const fakeroot = ["env", "FAKEROOTDONTTRYCHOWN=1", "fakeroot-sysv", "-i", "/owners", "-s", "/owners"];
  const sudo = (...command) => run([...insideSystem(root), ...fakeroot, ...command]);
  const install = () => sudo("dpkg", "--install", "/fanlight.deb");

  beforeAll(async () => {
    const depends = await run(["dpkg-deb", "--field", packageFile(".deb"), "Depends"]);
    await makeSystem(root, `${depends}, fakeroot`);
    cpSync(packageFile(".deb"), join(root, "fanlight.deb"));
    writeFileSync(join(root, "owners"), "");
    await install();
  }, SETUP_MS);

  test("runs the demo", () => expectTheDemoToWork([...insideSystem(root), "fanlight"]));

  test("depends on no library that a later Debian or Ubuntu has under another number", async () => {
    const depends = await run(["dpkg-deb", "--field", packageFile(".deb"), "Depends"]);
    expect(depends).toContain("libssl3");
    expect(depends).not.toMatch(/absl|fmt|hiredis|prometheus|spdlog|toml/);
  });

  test("has a unit that systemd finds sound and well confined", async () => {
    const unit = join(root, "lib/systemd/system/fanlight.service");
    const flags = [`--root=${root}`, "--man=no"];
    writeFileSync(join(root, "lib/systemd/system/sysinit.target"), "[Unit]\n");
    await run(["systemd-analyze", "verify", "--recursive-errors=no", ...flags, unit]);
    await run(["systemd-analyze", "security", "--offline=yes", "--threshold=20", ...flags, unit]);
  });

  test("serves from a config that only the service may read, which the commands find", async () => {
    expect(await sudo("stat", "--format=%U:%G %a", config, "/var/lib/fanlight")).toBe(
      "root:fanlight 640\nfanlight:fanlight 700\n",
    );
    const database = await postgres.createDatabase();
    const rule = '[[channels]]\nmatch = "kept"\nlimit = 5\n';
    writeFileSync(join(root, config), settings().replace(/^port = \d+/m, "port = 0") + rule);
    const unit = readFileSync(join(root, "lib/systemd/system/fanlight.service"), "utf8");
    const server = await start([...insideSystem(root), .../^ExecStart=(.*)/m.exec(unit)[1].split(" ")]);
    const fanlight = (...args) => sudo("env", `PORT=${server.port}`, "fanlight", ...args);

    await fanlight("publish", "kept", "1");
    expect(JSON.parse(await fanlight("status"))).toMatchObject({ published: 1 });
    expect(await fanlight("token", "--user", "u1")).toMatch(/^ey/);
    expect(readdirSync(join(root, "var/lib/fanlight"))).not.toEqual([]);
    const key = ["fanlight", "key", "create", "--scope", "data:read"];
    expect(await sudo("env", `DATABASE_URL=${database.url()}`, ...key)).toMatch(/^\S{30,}\n$/);
  });

  test("keeps its secrets through an upgrade and a removal, and makes new ones after a purge", async () => {
    const first = secrets();
    expect(first).toHaveLength(2);
    await install();
    await sudo("dpkg", "--remove", "fanlight");
    expect(secrets()).toEqual(first);
    await sudo("dpkg", "--purge", "fanlight");
    expect(existsSync(join(root, "etc/fanlight"))).toBe(false);
    await install();
    expect(new Set([...first, ...secrets()]).size).toBe(4);
  });
});
