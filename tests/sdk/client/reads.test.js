import { expect, vi } from "vitest";
import { and, cond, createClient, etagOf, not, or, RebaseApiError } from "../../../sdk/index.ts";
import { range } from "../../support/hub.js";
import { test } from "../../support/live.js";
import { freePort } from "../../support/ports.js";
import { sign, unixNow } from "../../support/tokens.js";
import { clientOf, ids, notes, record, withNotes } from "./stage.js";

test("find, count, findById, get and the builder read what the user may see", async ({ live }) => {
  const app = await live(notes, withNotes);
  const client = clientOf(app.server);
  const { notes: mine, teamTags } = client.data;

  expect(await mine.find({ orderBy: ["id", "asc"], limit: 1, page: 2, fields: ["title"] })).toEqual({
    data: [{ id: 2, title: "two" }],
    meta: { total: 3, limit: 1, offset: 1, hasMore: true, nextCursor: expect.any(String) },
  });
  expect(await mine.count({ where: { id: [">", 1n] }, limit: 1 })).toBe(2);
  expect(await mine.findById(4)).toBeUndefined();
  await expect(client.data.absent.findById(1)).rejects.toThrow("there is no collection");
  await expect(mine.get(4)).rejects.toMatchObject({ code: "NOT_FOUND", status: 404 });
  const row = await mine.get(1, { include: { team_tags: { fields: ["name"], orderBy: "name" } } });
  expect(row.team_tags).toEqual([{ name: "a/b?c" }, { name: "count" }]);
  expect(etagOf(row)).toMatch(/^"[0-9a-f]{64}"$/);
  expect([etagOf({ ...row }), etagOf((await mine.find()).data[0])]).toEqual([undefined, undefined]);

  for (const name of ["count", "a/b?c"]) expect(await teamTags.get(name)).toEqual({ name, note_id: 1 });
  for (const name of ["", "..", undefined])
    await expect(teamTags.get(name)).rejects.toMatchObject({ code: "BAD_REQUEST" });
  expect(await client.data.collection("notes/1/team_tags").count()).toBe(2);

  const base = mine.where("id", ">", 0).where("id", "<", 9).orderBy("stars").orderBy("id", "asc");
  expect(ids((await base.limit(2).offset(1).find()).data)).toEqual([2, 3]);
  const group = or(cond("title", "==", "one"), and(cond("id", ">", 1), not(cond("title", "==", "two"))));
  expect(ids((await base.where(group).find()).data)).toEqual([1, 3]);
  expect(
    await base
      .where(group)
      .where(not(cond("id", "==", 1)))
      .count(),
  ).toBe(1);
  expect(ids((await base.after((await base.limit(1).find()).meta.nextCursor).find()).data)).toEqual([2, 3]);
  expect((await mine.search("thr").fields("title").include("team_tags").find()).data).toEqual([
    { id: 3, title: "three", team_tags: [] },
  ]);
  expect((await mine.fields("owner").distinct().find()).data).toEqual([{ owner: "u1" }]);
  expect(await mine.fields("owner").distinct().count()).toBe(1);
  expect(client.ws.state).toBe("idle");

  expect(ids(await client.ws.fetchCollection({ path: "notes", limit: 2 }))).toEqual([3, 2]);
  expect(await client.ws.fetchOne({ path: "notes", id: 4 })).toBeUndefined();
  expect(await client.ws.count({ path: "notes" })).toBe(3);
  const refusal = await client.ws.count({ path: "absent" }).catch((error) => error);
  expect(refusal).toBeInstanceOf(RebaseApiError);
  expect([refusal.code, refusal.status]).toEqual(["NOT_FOUND", undefined]);
});

test("findAll pages by cursor, or by offset where there is none", async ({ live }) => {
  const app = await live(
    `${notes}; insert into notes (id, owner, stars) select n, 'u3', n from generate_series(11, 460) n`,
    withNotes,
  );
  const { data } = clientOf(app.server, { token: sign({ sub: "u3" }) });
  expect(ids(await data.notes.findAll({ orderBy: "id" }))).toEqual(range(11, 460));
  expect(ids(await data.notes.findAll({ orderBy: "stars", fields: ["title"], offset: 5 }))).toEqual(
    range(16, 460),
  );
});

test("iterate skips no row that still matches, although fields omits the sort key", async ({ live }) => {
  const app = await live(
    `${notes}; insert into notes (id, owner) select n, 'u3' from generate_series(11, 20) n`,
    withNotes,
  );
  const { notes: mine } = clientOf(app.server, { token: sign({ sub: "u3" }) }).data;
  const seen = [];
  for await (const row of mine.iterate({
    where: { stars: 0 },
    orderBy: "title",
    fields: ["owner"],
    limit: 3,
  })) {
    seen.push(row);
    await mine.update(row.id, { stars: 1 });
  }
  expect(seen.sort((a, b) => a.id - b.id)).toEqual(range(11, 20).map((id) => ({ id, owner: "u3" })));
});

test("a number or date that JSON would turn into null is refused", async ({ live }) => {
  const { data, ws } = clientOf((await live(notes, withNotes)).server);
  const mine = data.notes;
  for (const extra of [Number.NaN, [Infinity], new Date("never")]) {
    const include = { team_tags: { where: { note_id: ["==", extra] } } };
    for (const call of [
      () => mine.update(1, { extra }),
      () => mine.get(1, { include }),
      () => ws.save({ path: "notes", id: 1, values: { extra } }),
      () => ws.fetchOne({ path: "notes", id: 1, include }),
      () => ws.checkUniqueField("notes", "extra", extra),
      () => new Promise((...ends) => mine.listenById(1, ...ends, { include })),
    ])
      await expect(call()).rejects.toThrow("JSON cannot express");
  }
  await expect(mine.find({ where: { stars: Number.NaN } })).rejects.toMatchObject({ code: "BAD_REQUEST" });
  const onError = vi.fn();
  mine.listen({ where: { stars: Number.NaN } }, () => {}, onError);
  expect(onError.mock.calls).toMatchObject([[{ code: "BAD_REQUEST" }]]);
});

test("a refused token is replaced once, and other failures have their codes", async ({ live }) => {
  const app = await live(notes, withNotes);
  const client = clientOf(app.server, { token: sign({ sub: "u1", exp: unixNow() - 100 }) });
  await expect(client.data.notes.count()).rejects.toMatchObject({ code: "TOKEN_EXPIRED", status: 401 });
  const refresh = vi.fn(() => client.setToken(sign({ sub: "u1" })));
  client.setOnUnauthorized(refresh);
  expect(await client.data.notes.count()).toBe(3);
  expect(refresh).toHaveBeenCalledOnce();

  await expect(client.data.notes.find({ where: { absent: 1 } })).rejects.toMatchObject({
    code: "UNKNOWN_FILTER_FIELD",
    status: 400,
  });
  client.setAuthTokenGetter(() => Promise.reject(new Error("no session")));
  await expect(client.data.notes.count()).rejects.toMatchObject({ code: "TOKEN_FAILED" });
  await expect(clientOf({ port: await freePort() }).data.notes.count()).rejects.toMatchObject({
    code: "NETWORK_ERROR",
  });

  client.setAuthTokenGetter(() => new Promise(() => {}));
  const pending = client.data.notes.count();
  client.close();
  await expect(pending).rejects.toMatchObject({ code: "CLIENT_CLOSED" });
  await expect(client.data.notes.count()).rejects.toMatchObject({ code: "CLIENT_CLOSED" });
});

test("with realtime: false there is no socket, and observe only fetches", async ({ live }) => {
  const app = await live(notes, withNotes);
  const client = clientOf(app.server, { realtime: false });
  expect(client.ws).toBeUndefined();
  expect(() => client.data.notes.listen({}, () => {})).toThrow("realtime: false");
  expect(() => client.realtime.channel("room")).toThrow("realtime: false");
  const seen = record((...callbacks) => client.data.notes.observe({}, ...callbacks));
  expect(ids((await seen.nth(1)).data)).toEqual([3, 2, 1]);
});

test("options that cannot work are thrown at first use", () => {
  const client = createClient({ baseUrl: "localhost:8080", WebSocket: class {} });
  expect(() => client.data.notes.listen({}, () => {})).toThrow("baseUrl must be");
});
