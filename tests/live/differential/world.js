// A random schema. Domains and most tables are tiny, so that ties, reused keys and empty pages are common.
// Two tables have more rows than the server keeps of a result.
import pg from "pg";
import { range } from "../../support/hub.js";
import { protect } from "../../support/live.js";

export const users = ["u1", "u2", "u3", "u4"];
export const teams = [1, 2, 3];
export const labelIds = range(1, 5);

export const literal = (value) => (value === null ? "null" : pg.escapeLiteral(String(value)));

// `price` and `tag` have values that are equal without being the same bytes, and JSON has no NaN.
const commonColumns = {
  owner: { type: "text", values: [...users, null] },
  team: { type: "int", values: teams },
  rank: { type: "int", values: [0, 1, 1, 2, 3, null] },
  title: { type: 'text collate "und-x-icu"', values: ["a", "B", "b", "é", "Z", "", 'it\'s "x",', null] },
  done: { type: "boolean", values: [false, false, true] },
  price: { type: "numeric", values: ["1", "1.0", "1.50", "1.5", "20", "NaN", null] },
  tag: { type: "text collate caseless", values: ["x", "X", "y", null] },
};

const labelColumn = {
  type: "int references labels on update cascade on delete set null",
  values: [...labelIds, null],
};

const keyKinds = [
  { id: { type: "bigint", values: [-1, 0, ...range(1, 11), 2 ** 40] } },
  { id: { type: "text", values: [..."abcdABé1", "01", "a b", "a,b", "it's", 'q"', "b\\", "(x)"] } },
  {
    id: {
      type: "uuid",
      values: [..."0123456789abcd"].map((x) => `${x.repeat(8)}-0000-4000-8000-${x.repeat(12)}`),
    },
  },
  { part: { type: "text", values: ["p", ":q", "p,:::1"] }, n: { type: "int", values: range(8, 12) } },
  // Joined, several of these keys would be the same text.
  {
    part: { type: "text", values: ["y", ":y", ":::", ""] },
    head: { type: "text", values: ["x", "x:", "x:::", '["/'] },
  },
];

const inMyTeam = (me) => `team in (select m.team from members m where m.uid = ${me})`;

const policies = {
  owner: (table, me) => protect(table, `owner = ${me}`),
  subquery: (table, me) => protect(table, inMyTeam(me)),
  exists: (table, me) =>
    protect(table, `exists (select from members m where m.team = ${table}.team and m.uid = ${me})`),
  definer: (table) => protect(table, "is_member(team)"),
  plpgsql: (table) => protect(table, "may_see(owner, team)"),
  restrictive: (table, me) => `${protect(table, inMyTeam(me))}
    create policy owners on ${table} using (owner = ${me});
    create policy drafts on ${table} as restrictive using (rank is distinct from 1 or owner = ${me});`,
  everyone: (table) => protect(table, "not done"),
  open: () => "",
  // Whoever owns a row sees the other rows of its team.
  siblings: (table, me) => `
    create function teams_in_${table}() returns setof int language sql stable security definer
      as $$ select team from public.${table} where owner = ${me} $$;
    ${protect(table, `team in (select teams_in_${table}())`)}`,
  // Names no identity, yet differs by user through the policy of `labels`.
  labelled: (table) => protect(table, `exists (select from labels l where l.id = ${table}.label_id)`),

  // More that name the values which a visible row must have.
  flagged: (table, me) => protect(table, `done or ${me} = owner`),
  listed: (table, me) =>
    protect(table, `team = any (array(select m.team from members m where m.uid = ${me}))`),
  cast: (table, me) => protect(table, `team::text = right(${me}, 1) and rank is not null`),
  several: (table, me) => `${protect(table, `owner = ${me}`)}
    create policy pinned on ${table} using (rank in (2, 3) and done = false);
    create policy writers on ${table} for update using (true);`,
  narrowed: (table, me) => `${protect(table, "rank is not null")}
    create policy teams on ${table} as restrictive using (${inMyTeam(me)});`,
  roles: (table, me) => `${protect(table, "team = 1")}
    create policy users on ${table} to app_user using (owner = ${me});
    create policy staff on ${table} to staff using (true);
    create policy visitors on ${table} as restrictive to anon using (done);`,

  // These only seem to.
  mostly: (table, me) => protect(table, `owner = ${me} or rank is distinct from 0`),
  negated: (table, me) => protect(table, `not (owner = ${me}) and (team = 1) is not true`),
  defaulted: (table, me) => protect(table, `owner = coalesce(nullif(${me}, 'u2'), owner)`),
  correlated: (table, me) =>
    protect(table, `team in (select m.team from members m where m.uid = ${me} or ${table}.done)`),
  vacuous: (table, me) =>
    protect(table, `team = all (array(select m.team from members m where m.uid = ${me}))`),
  caseless: (table, me) => protect(table, `owner = upper(${me}) collate caseless or tag = 'x'`),
  scaled: (table, me) => protect(table, `price = right(${me}, 1)::numeric(5, 3) or team = 2.0`),
  chosen: (table, me) => protect(table, `case when done then owner = ${me} else team = 1 end`),
  whole: (table, me) => protect(table, `team = 3 or to_jsonb(${table}) ->> 'owner' = ${me}`),
};

const identities = [
  "current_setting('app.uid', true)",
  "(select nullif(current_setting('app.user_id', true), ''))",
  "public.my_uid()",
  "(current_setting('request.jwt.claims', true)::jsonb ->> 'sub')",
];

const preamble = (me) => `
  create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
  create table members (team int, uid text, primary key (team, uid));
  insert into members values (1, 'u1'), (1, 'u2'), (2, 'u2'), (2, 'u3'), (3, 'u4');
  create function my_uid() returns text language sql stable
    as $$ select nullif(current_setting('app.uid', true), '') $$;
  create function is_member(wanted int) returns boolean language sql stable security definer
    set search_path = public as $$ select exists (select from members where team = wanted and uid = ${me}) $$;
  create function may_see(row_owner text, row_team int) returns boolean language plpgsql stable as $$
    begin
      if row_owner = ${me} then return true; end if;
      return exists (select from members where team = row_team and uid = ${me});
    end $$;`;

// No query and no policy reads `edits`. A table that `bindsOwner` hides rows from the server's login too.
function definition({ name, columns, key, policy, bindsOwner }, dice, me) {
  const list = Object.entries(columns).map(([column, { type }]) => `${column} ${type}`);
  const create = `create table ${name} (${list.join(", ")}, edits int default 0, primary key (${key}))`;
  const partition = (n) =>
    `create table ${name}_${n} partition of ${name} for values with (modulus 2, remainder ${n});`;
  const storage = dice.pick([
    `${create};`,
    `${create};`,
    `${create}; alter table ${name} replica identity full;`,
    `${create} partition by hash (${key}); ${partition(0)} ${partition(1)}`,
  ]);
  const forced = bindsOwner ? `alter table ${name} force row level security;` : "";
  return `\n  ${storage}${forced}${policies[policy](name, me)}`;
}

const numbered = (count) => ({ id: { type: "int", values: range(1, count) } });

// Any five seeds in a row have every policy, and each has every kind of key. `identity` is the SQL by which
// policies learn who is reading.
export function randomWorld(seed, dice, identity = dice.pick(identities)) {
  const names = Object.keys(policies);
  function item(name, policy, keyColumns) {
    const columns = { ...commonColumns, ...keyColumns, label_id: labelColumn };
    // The key's order is not the columns' order.
    const key = Object.keys(keyColumns).reverse();
    const isReadByPolicies = policy === "siblings";
    return { name, policy, columns, key, isReadByPolicies, bindsOwner: !isReadByPolicies && dice.oneIn(3) };
  }
  const items = dice.some([...keyKinds, numbered(90)], 6, 6).map((keyColumns, index) => {
    const policy = names[(seed + index * 5 + Math.floor(index / 5)) % names.length];
    return item(`by_${policy}`, policy, keyColumns);
  });
  // Everyone sees about 300 of its rows, whatever other tables hold.
  const long = {
    ...item("long", seed % 3 === 0 ? "open" : "mostly", numbered(350)),
    bindsOwner: seed % 2 === 0,
  };
  const labels = {
    name: "labels",
    policy: dice.pick(["owner", "subquery", "definer", "restrictive", "everyone"]),
    columns: { id: { type: "int", values: labelIds }, ...commonColumns },
    key: ["id"],
    isReadByPolicies: true,
  };
  const tables = [labels, ...items, long];
  const ownMemberships = dice.oneIn(2) ? protect("members", `uid = ${identity}`) : "";
  return {
    labels,
    items,
    long,
    tables,
    sql:
      preamble(identity) + ownMemberships + tables.map((table) => definition(table, dice, identity)).join(""),
    collections: Object.fromEntries(tables.map(({ name, policy }) => [name, { open: policy === "open" }])),
  };
}
