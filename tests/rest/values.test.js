import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { expectRefusal, open, withStage } from "./stage.js";

// A type, a value as SQL reads it, and the same in JSON.
const cases = [
  ["boolean", "t", true],
  ["smallint", "-32768", -32768],
  ["bigint", "9007199254740992", 9007199254740992],
  ["bigint", "9007199254740993", "9007199254740993"],
  ["bigint", "-9223372036854775808", "-9223372036854775808"],
  ["numeric(8,2)", "4.50", 4.5],
  ["numeric(30,20)", "100", 100],
  ["numeric", "0.30000000000000004", 0.30000000000000004],
  ["numeric", "0.10000000000000001", "0.10000000000000001"],
  ["numeric", "123456789012345678901234567890", "123456789012345678901234567890"],
  ["numeric", "1e400", `1${"0".repeat(400)}`],
  ["numeric", "NaN", "NaN"],
  ["real", "NaN", "NaN"],
  ["float8[]", "{NaN,Infinity,NULL}", ["NaN", "Infinity", null]],
  ["real", "0.1", 0.1],
  ["float8", "1.2345678901234567e-300", 1.2345678901234568e-300],
  ["float8", "-Infinity", "-Infinity"],
  ["text", "", ""],
  ["text", 'a "b", (c) [d] \\ \n é 😀', 'a "b", (c) [d] \\ \n é 😀'],
  ["text", null, null],
  ["char(3)", "a", "a  "],
  ["mood", "so so", "so so"],
  ["positive", "7", 7],
  ["uuid", "AAAAAAAA-0000-0000-0000-000000000001", "aaaaaaaa-0000-0000-0000-000000000001"],
  ["date", "2027-03-02", "2027-03-02"],
  ["date", "0044-03-15 BC", "-000043-03-15"],
  ["date", "5874897-12-31", "+5874897-12-31"],
  ["date", "-infinity", "-infinity"],
  ["time", "09:15:00.5", "09:15:00.5"],
  ["timestamp", "2027-03-02 09:15", "2027-03-02T09:15:00.000Z"],
  ["timestamptz", "2027-12-31 23:15:00.12Z", "2027-12-31T23:15:00.120Z"],
  ["timestamptz", "2027-03-02 09:15:00.00001Z", "2027-03-02T09:15:00.000010Z"],
  ["timestamptz", "0001-12-31 23:00Z BC", "0000-12-31T23:00:00.000Z"],
  ["timestamptz", "12000-01-01 00:00Z", "+012000-01-01T00:00:00.000Z"],
  ["timestamptz", "infinity", "infinity"],
  ["json", ' {"b": [1, {"a": "\\""}]} ', { b: [1, { a: '"' }] }],
  ["jsonb", '"text"', "text"],
  ["bytea", "\\x00ff", { type: "Buffer", data: [0, 255] }],
  ["inet", "10.0.0.1", "10.0.0.1"],
  ["int[]", "{}", []],
  [
    "int[]",
    "[0:1][1:2]={{1,2},{3,NULL}}",
    [
      [1, 2],
      [3, null],
    ],
  ],
  ["bigint[]", "{1,9007199254740993}", [1, "9007199254740993"]],
  ["text[]", '{"NULL",NULL,"","a\\"b\\\\","{c,d}"}', ["NULL", null, "", 'a"b\\', "{c,d}"]],
  ["timestamptz[]", '{"2027-03-02 09:15Z"}', ["2027-03-02T09:15:00.000Z"]],
  ["jsonb[]", '{"{\\"a\\": 1}"}', [{ a: 1 }]],
  ["box[]", "{(1,1),(0,0);(2,2),(0,0)}", ["(1,1),(0,0)", "(2,2),(0,0)"]],
];
const literal = (text) => (text === null ? "null" : `$v$${text}$v$`);
const row = {
  id: 1,
  holder_id: 1,
  ...Object.fromEntries(cases.map(([, , json], index) => [`c${index}`, json])),
};

const odd = `x"; drop table kinds; --`;
const stage = withStage(
  `create type mood as enum ('so so');
  create domain positive as int check (value > 0);
  create table holders (id int primary key);
  create table kinds (id int primary key, holder_id int references holders,
    ${cases.map(([type], index) => `c${index} ${type}`)});
  insert into holders values (1);
  insert into kinds values (1, 1, ${cases.map(([, text]) => literal(text))});
  create table big (id bigint primary key, amount numeric);
  insert into big values (9007199254740992, 123456789012345678901234567890),
    (9007199254740993, 123456789012345678901234567891);
  create table "odd ""table" ("select" text primary key, "x""; drop table kinds; --" text, "a.b" int, "$1" int);
  insert into "odd ""table" values ('a/b c', $$'; select 1 --$$, 1, 1), ('count', 'plain', 2, 2);
  create table people (user_id int primary key, full_name text, pass_hash text, prefs jsonb, secrets jsonb,
    boss_id int references people);
  insert into people values (1, 'One', 'hunter2', '{"z": 1, "aa": {"y": [2, 1], "x": null}}', '{"k": 1}', 1)`,
  {
    database: { time_zone: "Asia/Kathmandu" },
    collections: {
      ...open("holders", "kinds", "big"),
      odd: { table: 'odd "table', open: true },
      people: { open: true, naming: "camel", hidden: ["pass_hash", "secrets"] },
    },
  },
  { timezone: "Asia/Kathmandu", datestyle: "German", bytea_output: "escape", extra_float_digits: -3 },
);

describe("values", () => {
  test("are the same in a list, in one row and at every depth of includes", async () => {
    expect((await stage.get("kinds")).data).toEqual([row]);
    expect(await stage.get("kinds/1")).toEqual(row);
    expect(await stage.get("holders/1", "include=kinds.holder.kinds")).toEqual({
      id: 1,
      kinds: [{ ...row, holder: { id: 1, kinds: [row] } }],
    });
  });

  test("find their own row when sent back as filters", async () => {
    const comparable = cases
      .map(([type, text, json], index) => ({ type, text, json, name: `c${index}` }))
      .filter(({ type, text }) => !text?.startsWith("[0") && type !== "box[]");
    for (const { name, json } of comparable) {
      expect(await stage.ids("kinds", { where: { [name]: ["==", json] } }), name).toEqual([1]);
    }
  });

  test("keys and numbers beyond a double stay exact", async () => {
    const second = { id: "9007199254740993", amount: "123456789012345678901234567891" };
    expect(await stage.get("big/9007199254740993")).toEqual(second);
    expect((await stage.post("big/query", '{"where":{"id":9007199254740993}}')).body.data).toEqual([second]);
    expect((await stage.post("big/query", `{"amount":${second.amount}}`)).body.data).toEqual([second]);
  });
});

test("odd names and values are only names and values", async () => {
  const first = { select: "a/b c", [odd]: "'; select 1 --", "a.b": 1, $1: 1 };
  const query = { [odd]: first[odd], "a.b": "1", or: "(a.b.eq.1,$1.eq.1)", orderBy: odd, searchString: "';" };
  expect((await stage.get("odd", query)).data).toEqual([first]);
  expect(await stage.get(`odd/${encodeURIComponent("a/b c")}`)).toEqual(first);
  expect(await stage.get("odd/count")).toEqual({ count: 2 });
  expect(await stage.get("odd/%63ount", "fields=$1")).toEqual({ select: "count", $1: 2 });
  expect(await stage.ids("people", { [`prefs->>'${odd}`]: "1" })).toEqual([]);
  expectRefusal(await stage.call("kinds", { [odd]: "1" }), 400, "UNKNOWN_FILTER_FIELD");
  expectRefusal(await stage.call("kinds", { ["é".repeat(500)]: "1" }), 400, "UNKNOWN_FILTER_FIELD", "é…");
});

describe("a collection's own settings", () => {
  const person = { userId: 1, fullName: "One", prefs: { z: 1, aa: { y: [2, 1], x: null } }, bossId: 1 };

  test("camel names replace the columns' everywhere", async () => {
    expect((await stage.get("people", "fullName=One&orderBy=fullName&include=boss")).data).toEqual([
      { ...person, boss: person },
    ]);
    expectRefusal(await stage.call("people", "full_name=One"), 400, "UNKNOWN_FILTER_FIELD");
  });

  test.each([
    "NAME=x",
    "NAME->>k=1",
    "boss.NAME=x",
    "or=(NAME.eq.x)",
    "orderBy=NAME",
    "fields=NAME",
    'include={"boss":{"fields":["NAME"]}}',
    'include={"boss":{"where":{"NAME":1}}}',
  ])("a hidden column is like a missing one in %s", async (query) => {
    const answer = async (name) => {
      const { status, text } = await stage.call("people", query.replace("NAME", name));
      return { status, text: text.replace(name, "NAME") };
    };
    const missing = await answer("nothing");
    expect(missing.status).toBe(400);
    for (const name of ["passHash", "pass_hash", "secrets"]) expect(await answer(name)).toEqual(missing);
  });

  test("a hidden column is not searched", async () => {
    expect((await stage.get("people", "searchString=hunter")).meta.total).toBe(0);
  });

  test("the ETag hashes the visible row with sorted keys, whatever is selected", async () => {
    const text = 'r:{"bossId":1,"fullName":"One","prefs":{"aa":{"x":null,"y":[2,1]},"z":1},"userId":1}';
    for (const query of ["", "fields=fullName", "include=boss"]) {
      const { headers } = await stage.call("people/1", query);
      expect(headers.get("etag")).toBe(`"${createHash("sha256").update(text).digest("hex")}"`);
    }
  });
});
