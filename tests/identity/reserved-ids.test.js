// No user may have the id of the visitors, the service key or an API key.
import { expect, test } from "vitest";
import { signToken } from "../../sdk/server/index.ts";
import { run } from "../cli/run.js";
import { outcome } from "../rebase/stage.js";
import { secret } from "../support/server.js";
import { sign } from "../support/tokens.js";
import { controlToken, serviceKey, withAccounts } from "./stage.js";

const serve = withAccounts();
const reservedIds = ["anonymous", "service", "api-key:1f"];
const because = expect.stringContaining("reserved");

test("no token, impersonation or key's owner has a reserved id", async () => {
  const { hub, open, realweb, rest, createKey, sql } = await serve();
  const key = await createKey("--user", "u1", "--scope", "data:read");
  for (const id of reservedIds) {
    const token = sign({ sub: id });
    expect(await rest(token)).toMatchObject({ status: 401, error: { message: because } });
    expect(outcome(await (await open()).authenticate(token))).toBe("INVALID_TOKEN");
    expect((await realweb(sign({ uid: id, subscribe: ["a"] }))).greeting).toBe("4003 token_invalid");
    const stream = await hub.http("GET", "/api/events?channel=a", {
      headers: { Authorization: `Bearer ${token}` },
    });
    expect(stream).toMatchObject({ status: 401, body: because });

    const headers = { "x-rebase-impersonate": id };
    expect(await rest(serviceKey, "notes", { headers })).toMatchObject({
      status: 403,
      error: { message: because },
    });
    const impersonation = (await open()).request("AUTHENTICATE", { token: serviceKey, impersonate: id });
    expect(outcome(await impersonation)).toBe("FORBIDDEN");

    await sql(`update fanlight.api_keys set owner_uid = '${id}'`);
    expect(await rest(key.token)).toMatchObject({ status: 401, error: { message: because } });
  }
});

test("nothing signs a token or makes a key for one", async () => {
  const { hub, key } = await serve();
  for (const id of reservedIds) {
    const refusal = { code: 1, stdout: "", stderr: because };
    expect(await run(["token", "--user", id, hub.server.configPath])).toEqual(refusal);
    expect(await key("create", "--user", id, "--scope", "data:read")).toEqual(refusal);
    const fromConsole = await hub.http("POST", "/console/api/make-token", {
      headers: { Authorization: `Bearer ${controlToken}` },
      body: JSON.stringify({ user: id, seconds: 60 }),
    });
    expect(fromConsole).toMatchObject({ status: 400, body: because });
    await expect(signToken({ sub: id }, { secret })).rejects.toThrow("reserved");
  }
});
