import { expect, test } from "vitest";
import { open, withStage } from "./stage.js";

const stage = withStage(
  `create table pages (id serial primary key, title text, slug text, path int[]);
  create function fill_slug() returns trigger language plpgsql as $$
    begin update pages set slug = new.title || new.id where id = new.id; return null; end $$;
  create constraint trigger fill_slug after insert or update of title on pages initially deferred
    for each row execute function fill_slug();
  create view plain as table pages;
  create view by_path as table pages;
  create view by_title as table pages;
  create view counted as select id, title, (select count(*) from pages p where p.title = t.title) as alike from pages t;
  create view shouted as table pages;
  create function shout() returns trigger language plpgsql as $$
    begin
      insert into pages (id, title) values (coalesce(new.id, 900), upper(new.title))
        on conflict (id) do update set title = excluded.title;
      return new;
    end $$;
  create trigger shout instead of insert or update on shouted for each row execute function shout();
  grant all on all tables in schema public to app_user;
  grant all on all sequences in schema public to app_user`,
  {
    collections: {
      ...open("pages"),
      ...Object.fromEntries(
        Object.entries({ plain: "id", counted: "id", shouted: "id", by_path: "path", by_title: "title" }).map(
          ([name, key]) => [name, { open: true, key: [key] }],
        ),
      ),
    },
  },
);

test.each([
  ["plain", 10, "a10", "b10"],
  ["shouted", 20, "A20", "B20"],
])("a row written through the view %s comes back as its triggers left it", async (view, id, ...slugs) => {
  const created = await stage.post(view, { id, title: "a" });
  const headers = { "if-match": created.headers.get("etag") };
  const changed = await stage.patch(`${view}/${id}`, { title: "b" }, { headers });
  expect([created.body.slug, changed.body.slug]).toEqual(slugs);
  const read = await stage.call(`${view}/${id}`);
  expect([changed.text, changed.headers.get("etag")]).toEqual([read.text, read.headers.get("etag")]);

  const ids = [id + 2, id + 1];
  const stored = () => Promise.all(ids.map((each) => stage.get(`${view}/${each}`)));
  const many = await stage.post(`${view}/bulk`, { rows: ids.map((each) => ({ id: each, title: "c" })) });
  expect(many.body.data).toEqual(await stored());
  const updates = ids.map((each) => ({ id: each, data: { title: "d" } }));
  expect((await stage.patch(`${view}/bulk`, { updates })).body.data).toEqual(await stored());
});

test("a view's computed columns count the rows that were written", async () => {
  const rows = [31, 32].map((id) => ({ id, title: "twin" }));
  expect((await stage.post("counted/bulk", { rows })).body.data).toMatchObject([{ alike: 2 }, { alike: 2 }]);
});

test("rows whose key is an array are read again too", async () => {
  const rows = [41, 42].map((id) => ({ id, title: "p", path: [4, id] }));
  const { body } = await stage.post("by_path/bulk", { rows });
  expect(body.data).toMatchObject([{ slug: "p41" }, { slug: "p42" }]);
});

test("a row that its key does not single out comes back as it was written, never as another", async () => {
  expect((await stage.post("shouted", { title: "no id" })).body).toMatchObject({ id: null, title: "no id" });
  await stage.post("by_title", { id: 51, title: "" });
  const rows = [{ id: 52 }, { id: 53, title: "same" }, { id: 54, title: "same" }, { id: 55, title: "one" }];
  const { body } = await stage.post("by_title/bulk", { rows });
  expect(body.data).toMatchObject([{ id: 52 }, { id: 53 }, { id: 54 }, { id: 55, slug: "one55" }]);
});
