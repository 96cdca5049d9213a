// Ids, filter values and numbers mean the same on every path of the client.
import { expect } from "vitest";
import { compositeId, cond, createRebaseClient, not, or } from "../../../sdk/index.ts";
import { test } from "../../support/live.js";
import { clientOf, ids, notes, record, until, watch, withNotes } from "./stage.js";

const firstResult = (start) => new Promise(start);

const sheets = `
  create table cells (a text, b text, body text, primary key (a, b));
  create table marks (id serial primary key, a text, b text, foreign key (a, b) references cells on delete cascade);
  grant all on cells, marks, marks_id_seq to app_user`;
const withSheets = { collections: { cells: { open: true }, marks: { open: true } } };
const awkwardKeys = [
  ["x:", "y"],
  ["x", ":y"],
  ["a:::b", "c"],
  ["a", "b:::c"],
  ["", ""],
  ['["/', '\\u003a%2F"]'],
];

test("a composite id names its own row, whatever its parts hold", async ({ live }) => {
  const app = await live(sheets, withSheets);
  const { data, ws } = clientOf(app.server);
  const { cells } = data;
  const list = watch(cells);
  for (const [a, b] of awkwardKeys) await cells.create({}, { a, b });

  for (const [a, b] of awkwardKeys) {
    for (const id of [[a, b], { b, a }]) {
      const row = (body) => ({ a, b, body });
      const seen = record((...callbacks) => cells.listenById(id, ...callbacks));
      expect(await cells.update(id, { body: "one" })).toEqual(row("one"));
      expect(await cells.updateMany([{ id, data: { body: "bulk" } }])).toEqual([row("bulk")]);
      const body = JSON.stringify(id);
      expect(await ws.save({ path: "cells", id, values: { a, body } })).toEqual(row(body));
      expect(await cells.get(id)).toEqual(row(body));
      expect(await ws.fetchOne({ path: "cells", id })).toEqual(row(body));
      expect(await ws.checkUniqueField("cells", "body", body, id)).toBe(true);
      await until(() => seen.results.at(-1)?.body === body);
    }
    const path = `cells/${compositeId([a, b])}/marks`;
    const mark = await data.collection(path).create({});
    expect(mark).toMatchObject({ a, b });
    expect(await ws.fetchCollection({ path })).toEqual([mark]);
  }

  const all = await cells.findAll({ limit: 1 });
  expect(all).toHaveLength(awkwardKeys.length);
  for (const [place, { a, b }] of all.entries())
    expect(await ws.fetchCollection({ path: "cells", startAfter: { id: [a, b] } })).toEqual(
      all.slice(place + 1),
    );

  await cells.delete(["x:", "y"]);
  await ws.delete({ row: { path: "cells", id: { a: "a", b: "b:::c" } } });
  await cells.deleteMany(awkwardKeys.slice(4));
  const left = await cells.findAll({ orderBy: "a" });
  expect(left.map(({ a, b }) => [a, b])).toEqual([awkwardKeys[2], awkwardKeys[1]]);
  await until(() => list.changes.flatMap(({ removed }) => removed).length === 4);
  expect(list.results.at(-1).data).toEqual(left.reverse());
});

test("an id that could name two rows, or lacks a part, touches none", async ({ live }) => {
  const app = await live(
    `${sheets}; insert into cells values ('x:', 'y'), ('x', ':y'), ('p', 'q')`,
    withSheets,
  );
  const { data, ws } = clientOf(app.server);
  const { cells } = data;
  const callsWith = (id) => [
    () => cells.get(id),
    () => cells.delete(id),
    () => cells.deleteMany(["p:::q", id]),
    () => ws.save({ path: "cells", id, values: { body: "x" }, status: "new" }),
    () => ws.delete({ row: { path: "cells", id } }),
    () => firstResult((...ends) => cells.listenById(id, ...ends)),
  ];
  for (const call of [...callsWith("x::::y"), () => data.collection("cells/x::::y/marks").find()]) {
    const message = expect.stringContaining("write it as the JSON array [a, b]");
    await expect(call()).rejects.toMatchObject({ code: "AMBIGUOUS_ID", message });
  }
  for (const id of [["p"], ["p", undefined], ["p", "q", "r"], { a: "p", body: "q" }]) {
    for (const call of callsWith(id)) await expect(call()).rejects.toMatchObject({ code: "BAD_REQUEST" });
  }
  await expect(cells.deleteMany(["p:::q", ["p", "q"]])).rejects.toThrow("listed twice");
  await expect(cells.create({}, ["n", "m"])).rejects.toThrow("as an object");
  await expect(firstResult((...ends) => cells.listenById(undefined, ...ends))).rejects.toThrow("undefined");
  expect(await cells.count()).toBe(3);
  expect(await cells.get("p:::q")).toEqual({ a: "p", b: "q", body: null });
});

test("NaN and the infinities are written back as they were read", async ({ live }) => {
  const app = await live(
    `create table odd (id int primary key, r real, d float8, n numeric, ds float8[], ns numeric[]);
    insert into odd values (1, 'NaN', '-Infinity', 'NaN', '{NaN,Infinity,NULL}', '{NaN,1.5}');
    grant all on odd to app_user`,
    { collections: { odd: { open: true } } },
  );
  const { odd } = clientOf(app.server).data;
  const row = await odd.get(1);
  expect(row).toEqual({
    id: 1,
    r: "NaN",
    d: "-Infinity",
    n: "NaN",
    ds: ["NaN", "Infinity", null],
    ns: ["NaN", 1.5],
  });
  expect(await odd.update(1, row)).toEqual(row);
  const copies = [2, 3].map((id) => ({ ...row, id }));
  expect(await odd.createMany(copies)).toEqual(copies);
  const where = { r: "NaN", n: "NaN", ds: ["array-contains", "NaN"] };
  expect((await watch(odd, { where, orderBy: "id" }).nth(1)).data).toEqual([row, ...copies]);
  expect(ids(await odd.findAll({ orderBy: "r", limit: 1 }))).toEqual([3, 2, 1]);
});

const typed = ["gt.5", "null", "in.(one,two)", "isnull.", "like.%"];
const withTypedTitles = `${notes}; insert into notes (id, owner, title) values (9, 'u1', null),
  ${typed.map((title, place) => `(${10 + place}, 'u1', '${title}')`)};
  insert into team_tags select 'tag' || id, id from notes where owner = 'u1'`;

// Each resolves to the number of the user's notes that the filters match.
function waysToCount({ data, ws }, filters) {
  const { where: filter, logical } = filters;
  const include = { note: filters };
  const hasNote = ({ note }) => note;
  async function eachTag(read) {
    const tags = await data.teamTags.findAll({ where: { name: ["like", "tag%"] } });
    return (await Promise.all(tags.map(({ name }) => read(name)))).filter(hasNote).length;
  }
  return [
    async () => (await data.notes.find(filters)).data.length,
    async () => (await data.notes.findAll(filters)).length,
    () => data.notes.count(filters),
    async () => (await firstResult((...ends) => data.notes.listen(filters, ...ends))).data.length,
    async () => (await firstResult((...ends) => data.notes.observe(filters, ...ends))).data.length,
    () => firstResult((...ends) => data.notes.listenCount(filters, ...ends)),
    async () => (await ws.fetchCollection({ path: "notes", filter, logical })).length,
    () => ws.count({ path: "notes", ...filters }),
    () => eachTag((id) => data.teamTags.get(id, { include })),
    () => eachTag((id) => ws.fetchOne({ path: "team_tags", id, include })),
    () => eachTag((id) => firstResult((...ends) => data.teamTags.listenById(id, ...ends, { include }))),
  ];
}

async function expectCount(client, filters, count) {
  for (const way of waysToCount(client, filters)) expect(await way(), `${way}`).toBe(count);
}

test("in createClient a bare value is an equality, and undefined is an error", async ({ live }) => {
  const client = clientOf((await live(withTypedTitles, withNotes)).server);
  for (const title of [...typed, null]) await expectCount(client, { where: { title } }, 1);
  await expectCount(client, { where: { title: ["in", ["like", "gt.5"]] } }, 1);
  await expectCount(client, { logical: or(cond("title", "==", "gt.5"), cond("title", "is-null")) }, 2);
  expect(await client.data.notes.where("title", "is-null").count()).toBe(1);

  const refusals = [
    [{ where: { title: undefined } }, '"title" holds undefined'],
    [{ where: { title: ["!=", undefined] } }, '"title" holds undefined'],
    [{ where: { title: [["in", ["one", undefined]]] } }, '"title" holds undefined'],
    [{ where: { extra: { a: undefined } } }, '"extra" holds undefined'],
    [{ logical: or(not(cond("title", "==", undefined))) }, '"title" holds undefined'],
    [{ where: { title: ["one", "two"] } }, 'write ["in", list]'],
    [{ where: { title: [] } }, 'write ["in", list]'],
  ];
  for (const [filters, cause] of refusals) {
    for (const way of waysToCount(client, filters)) await expect(way(), `${way}`).rejects.toThrow(cause);
  }
  await expect(client.data.notes.where("title", "==", undefined).find()).rejects.toMatchObject({
    code: "INVALID_FILTER_VALUE",
  });
});

test("createRebaseClient keeps the short forms, and Rebase's reading of undefined", async ({ live }) => {
  const client = clientOf((await live(withTypedTitles, withNotes)).server, {}, createRebaseClient);
  await expectCount(client, { where: { title: "in.(one,two)" } }, 2);
  await expectCount(client, { where: { title: ["one", "two"], stars: undefined } }, 2);
  await expectCount(client, { logical: or(cond("title", "==", undefined)) }, 1);
  expect(ids((await client.data.notes.where("title", "==", undefined).find()).data)).toEqual([9]);
});
