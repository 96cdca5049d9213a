import { expect } from "vitest";
import { protect, test } from "../support/live.js";
import { sign } from "../support/tokens.js";

test("include=* leaves out the relations that the reader's role may not read", async ({ live }) => {
  const app = await live(
    `create table posts (id int primary key);
    create table comments (id int primary key, post_id int references posts);
    create table drafts (id int primary key, post_id int references posts);
    create table tags (id int primary key);
    create table post_tags (post_id int references posts, tag_id int references tags, primary key (post_id, tag_id));
    ${["posts", "comments", "drafts", "tags", "post_tags"].map((table) => protect(table, "true")).join("")}
    insert into posts values (1);
    revoke all on drafts, post_tags from anon`,
    { database: { anon_role: "anon" }, collections: { posts: {}, comments: {}, drafts: {}, tags: {} } },
  );
  const forVisitors = { id: 1, comments: [] };
  const forUsers = { ...forVisitors, drafts: [], tags: [] };
  expect((await app.get(null, "posts?include=*")).data).toEqual([forVisitors]);
  expect((await app.get("u1", "posts?include=*")).data).toEqual([forUsers]);
  expect((await app.get(null, "posts?include=*,drafts")).error.code).toBe("COLLECTION_UNAVAILABLE");

  const query = { path: "posts", include: "*" };
  expect((await (await app.watch("u1", query)).next()).rows).toEqual([forUsers]);
  const socket = await app.connect();
  const signsIn = socket.subscribe(query);
  const staysOut = await app.watch(null, query);
  for (const each of [signsIn, staysOut]) expect((await each.next()).rows).toEqual([forVisitors]);
  await socket.authenticate(sign({ sub: "u1" }));
  expect((await signsIn.next()).rows).toEqual([forUsers]);

  await app.sql("grant select on drafts to anon");
  expect((await staysOut.until(({ rows }) => rows?.[0].drafts)).rows).toEqual([
    { ...forVisitors, drafts: [] },
  ]);
});
