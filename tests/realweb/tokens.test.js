import { afterAll, beforeAll, describe, expect } from "vitest";
import { startHub, test } from "../support/hub.js";
import { sign, unixNow, user } from "../support/tokens.js";

let hub;
beforeAll(async () => {
  hub = await startHub({ hub: { public_channels: ["news/*"] } });
});
afterAll(() => hub.stop());

const otherKey = "another-secret-0123456789abcdef-0123";
const base64url = (text) => Buffer.from(text).toString("base64url");
function withPart(index, part) {
  const parts = sign(user()).split(".");
  parts[index] = part;
  return parts.join(".");
}
const near = (seconds) => expect.closeTo(seconds, -2);

describe("hello", () => {
  test("is answered with the user, the expiry, the clock and the limits", async () => {
    const exp = unixNow() + 300;
    const { welcome } = await hub.connect({ ...user(), exp });
    expect(welcome).toEqual({
      t: "welcome",
      id: 1,
      v: 1,
      sid: expect.any(Number),
      uid: "u1",
      exp,
      now: near(unixNow()),
      heartbeat: 25,
      max_message: 65536,
      rate: 100_000,
    });
  });

  test.for([undefined, null, ""])("with the token %j is anonymous, whatever its v", async (token) => {
    const client = await hub.open();
    expect(await client.request("hello", { token, v: "x" })).toMatchObject({ v: 1, uid: null, exp: null });
  });

  test("numbers connections from 1 across workers", async ({ serve }) => {
    const fresh = await serve();
    for (const sid of [1, 2, 3, 4]) expect((await fresh.connect()).welcome.sid).toBe(sid);
  });

  test.for([
    ["another request", '{"t":"ping"}'],
    ["bad JSON", "{"],
    ["binary", Buffer.from('{"t":"hello"}')],
    ["oversized", JSON.stringify({ t: "hello", padding: "x".repeat(70_000) })],
  ])("is required first, not %s", async ([, message]) => {
    const client = await hub.open();
    client.socket.send(message);
    expect(await client.closed).toEqual({ code: 4000, reason: "hello_required" });
  });

  test("may be followed by requests without waiting for the welcome", async () => {
    const client = await hub.open();
    client.send({ t: "hello", token: sign(user()) });
    client.send({ t: "sub", ch: "eager" });
    client.send({ t: "pub", ch: "eager", data: 1 });
    expect((await client.take(4)).map(({ t }) => t)).toEqual(["welcome", "ok", "ok", "msg"]);
  });
});

describe("a token", () => {
  test.for([
    ["two parts", "token_malformed", () => sign(user()).split(".", 2).join(".")],
    ["four parts", "token_malformed", () => `${sign(user())}.e30`],
    ["an undecodable header", "token_malformed", () => withPart(0, "!!!")],
    ["a header that is not JSON", "token_malformed", () => withPart(0, base64url("HS256"))],
    ["alg none", "token_malformed", () => sign(user(), null, { algorithm: "none" })],
    ["alg HS224", "token_malformed", () => withPart(0, base64url('{"alg":"HS224"}'))],
    ["another key", "token_invalid", () => sign(user(), otherKey)],
    ["changed claims", "token_invalid", () => withPart(1, sign(user("u2")).split(".")[1])],
    ["a shortened signature", "token_invalid", () => sign(user()).slice(0, -3)],
    ["another key and no exp", "token_invalid", () => sign({ exp: undefined }, otherKey)],
    ["a purpose", "token_invalid", () => sign({ ...user(), purpose: "reset" })],
    ["no exp", "token_malformed", () => sign({ exp: undefined })],
    ["half a UTF-16 pair in sid", "token_malformed", () => sign({ ...user("a"), sid: "a\ud800" })],
    ["half a UTF-16 pair in jti", "token_malformed", () => sign({ ...user("a"), jti: "a\ud800" })],
    ["half a UTF-16 pair in sub", "token_malformed", () => sign(user("a\ud800"))],
    ["a string for exp", "token_malformed", () => sign({ exp: `${unixNow() + 600}` })],
    ["a string for nbf", "token_malformed", () => sign({ nbf: "0" })],
    ["an object for sub", "token_malformed", () => sign(user({}))],
    ["a string for a list", "token_malformed", () => sign({ subscribe: "*" })],
    ["a number in a list", "token_malformed", () => sign({ publish: [1] })],
    ["a mistyped claim and a past exp", "token_malformed", () => sign({ subscribe: "*", exp: 1 })],
    ["an exp 30 s past", "token_expired", () => sign({ exp: unixNow() - 30 })],
    ["an exp near the lower 64-bit limit", "token_expired", () => sign({ exp: -9e18 })],
    ["a past exp and a bad pattern", "token_expired", () => sign({ subscribe: ["a*b"], exp: 1 })],
    ["an nbf far ahead", "token_not_yet_valid", () => sign({ nbf: unixNow() + 90 })],
    ["an empty sub", "token_malformed", () => sign(user(""))],
    ["a sub of 130 bytes", "token_malformed", () => sign(user("é".repeat(65)))],
    ["a * inside a pattern", "token_malformed", () => sign({ subscribe: ["a*b"] })],
    ["an empty pattern", "token_malformed", () => sign({ publish: [""] })],
  ])("with %s is refused as %s, in hello and in auth", async ([, code, token]) => {
    const newcomer = await hub.open();
    newcomer.send({ t: "hello", token: token() });
    expect(await newcomer.closed).toEqual({ code: 4003, reason: code });

    const client = await hub.connect(user());
    expect(await client.outcome("auth", { token: token() })).toBe(code);
    expect(await client.outcome("sub", { ch: "still-allowed" })).toBe("ok");
  });

  test.for([
    ["fractional times", "u1", () => ({ ...user(), exp: unixNow() + 600.5, nbf: unixNow() - 0.25 })],
    ["only exp", null, () => ({})],
    ["an exp just past", "u1", () => ({ ...user(), exp: unixNow() - 5 })],
    ["an nbf just ahead", "u1", () => ({ ...user(), nbf: unixNow() + 25 })],
    ["the largest safe exp", "u1", () => ({ ...user(), exp: Number.MAX_SAFE_INTEGER })],
    ["an exp near the 64-bit limit", "u1", () => ({ ...user(), exp: 9e18, nbf: -9e18 })],
    ["claims of its own", "u1", () => ({ ...user(), aud: "x", plan: { seats: [1] } })],
    ["a numeric sub", "42", () => user(42)],
    ["a sub that needs escaping", 'a"\\\n|é', () => user('a"\\\n|é')],
    ["a sub of 128 bytes", "x".repeat(128), () => user("x".repeat(128))],
    ["lists, sub and uid", "s", () => ({ ...user("s"), uid: "u" })],
    ["no lists, sub and uid", "u", () => ({ sub: "s", uid: "u" })],
    ["no lists and only sub", "s", () => ({ sub: "s" })],
  ])("with %s is accepted", async ([, uid, claims]) => {
    const client = await hub.connect(claims());
    expect(client.welcome).toMatchObject({ t: "welcome", uid });
    expect(await client.outcome("ping")).toBe("pong");
  });

  test("is refused by a server without a secret", async ({ serve }) => {
    const open = await serve({ auth: { secret: undefined }, hub: { public_channels: ["*"] } });
    const client = await open.open();
    client.send({ t: "hello", token: "anything" });
    expect(await client.closed).toEqual({ code: 4003, reason: "tokens_not_enabled" });
    expect(await (await open.connect()).outcome("auth", { token: sign({}) })).toBe("tokens_not_enabled");
  });
});

describe("auth", () => {
  test("replaces the rights, and kicks lost subscriptions before its ok", async () => {
    const client = await hub.connect({ sub: "u1", subscribe: ["kept", "lost/*"], publish: ["old"] });
    for (const ch of ["kept", "lost/1", "lost/2", "news/1"]) await client.request("sub", { ch });

    const exp = unixNow() + 900;
    client.send({
      t: "auth",
      id: 70,
      token: sign({ sub: "u1", subscribe: ["kept"], publish: ["new"], exp }),
    });
    expect(new Set(await client.take(2))).toEqual(
      new Set(["lost/1", "lost/2"].map((ch) => ({ t: "kicked", ch, reason: "forbidden" }))),
    );
    expect(await client.next()).toEqual({ t: "ok", id: 70, exp, now: near(unixNow()) });

    for (const ch of ["lost/1", "kept", "news/1"]) await hub.publish(ch, 1);
    expect((await client.take(2)).map(({ ch }) => ch).sort()).toEqual(["kept", "news/1"]);
    expect(await client.drain()).toEqual([]);
    expect(await client.outcome("sub", { ch: "lost/1" })).toBe("forbidden");
    expect(await client.outcome("pub", { ch: "old", data: 1 })).toBe("forbidden");
    expect(await client.outcome("pub", { ch: "new", data: 1 })).toBe("ok");
  });

  test.for([
    ["change its user", user("u1"), user("u2")],
    ["lose its user", user("u1"), { subscribe: ["*"] }],
    ["gain a user", undefined, user("u1")],
  ])("does not let a connection %s", async ([, before, after]) => {
    const client = await hub.connect(before);
    expect(await client.outcome("auth", { token: sign(after) })).toBe("uid_mismatch");
  });

  test("gives an anonymous connection the rights of a token without a user", async () => {
    const client = await hub.connect();
    expect(await client.outcome("auth", { token: sign({ subscribe: ["private"] }) })).toBe("ok");
    expect(await client.outcome("sub", { ch: "private" })).toBe("ok");
  });

  test("needs a token", async () => {
    expect(await (await hub.connect(user())).outcome("auth")).toBe("bad_request");
  });

  test("moves the expiry, which otherwise closes the connection 30 s after exp", async () => {
    const exp = unixNow() - 25;
    const [refreshed, refused, idle] = await Promise.all(
      [1, 2, 3].map(() => hub.connect({ ...user(), exp })),
    );
    const shortened = await hub.connect(user());
    expect(await refreshed.outcome("auth", { token: sign(user()) })).toBe("ok");
    expect(await refused.outcome("auth", { token: sign(user("u2")) })).toBe("uid_mismatch");
    expect(await shortened.outcome("auth", { token: sign({ ...user(), exp: exp + 1 }) })).toBe("ok");

    for (const client of [idle, refused, shortened]) {
      expect(await client.closed).toEqual({ code: 4001, reason: "token_expired" });
      expect(Date.now() / 1000).toBeGreaterThan(exp + 29.5);
    }
    expect(await refreshed.outcome("ping")).toBe("pong");
  });
});
