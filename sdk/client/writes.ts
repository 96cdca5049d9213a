// A collection's writes.
import { FanlightError } from "./errors.ts";
import { type AnyId, isComposite, rowPath } from "./ids.ts";
import type { Results } from "./optimistic.ts";
import type { Fields, NewRow, Patch, RowId, Table, Writable } from "./schema.ts";
import type { SendWrite } from "./write-queue.ts";

/** `Plain` is `false` for a write whose effect only a function can describe. */
export interface WriteOptions<Plain extends boolean = boolean> {
  /** Shows the write's effect in live results at once. A function describes the effect by hand. */
  optimistic?: Plain | ((results: Results) => void);
  /** From `etagOf`. If the row has changed since, nothing is written and the call fails with status 412. */
  ifMatch?: string;
  /** A repeat with the same key gets the first answer, and writes nothing. */
  idempotencyKey?: string;
  /** It keeps its place in an outage beyond 30 s: for up to a day with an `idempotencyKey`, and else nine minutes. */
  keepTrying?: boolean;
  /** With `false` the server sends no row back. */
  returning?: boolean;
}

interface UpsertOptions<T extends Table, Plain extends boolean = false> extends WriteOptions<Plain> {
  /** The unique fields that tell whether the row exists. The key by default. */
  onConflict?: Fields<T> | Fields<T>[number];
}

type Written<Result, Options> = Options extends { returning: false } ? undefined : Result;

export interface Writes<T extends Table> {
  create<O extends WriteOptions = object>(
    data: Writable<T, "create", NewRow<T>>,
    id?: undefined,
    options?: O,
  ): Promise<Written<T["Row"], O>>;
  create<O extends WriteOptions = object>(
    data: Writable<T, "create", NewRow<T, T["Key"]>>,
    id: Exclude<RowId<T>, readonly unknown[]> | undefined,
    options?: O,
  ): Promise<Written<T["Row"], O>>;
  update<O extends WriteOptions = object>(
    id: RowId<T>,
    data: Writable<T, "update", Patch<T>>,
    options?: O,
  ): Promise<Written<T["Row"], O>>;
  delete(id: Writable<T, "delete", RowId<T>>, options?: WriteOptions): Promise<void>;
  upsert<O extends UpsertOptions<T> = object>(
    data: Writable<T, "create", NewRow<T>>,
    options?: O,
  ): Promise<Written<T["Row"], O>>;
  /** This and the next two are one transaction each. */
  createMany<O extends UpsertOptions<T, boolean> & { upsert?: boolean } = object>(
    rows: Writable<T, "create", readonly NewRow<T>[]>,
    options?: O,
  ): Promise<Written<T["Row"][], O>>;
  updateMany<O extends WriteOptions = object>(
    updates: Writable<T, "update", readonly { id: RowId<T>; data: Patch<T> }[]>,
    options?: O,
  ): Promise<Written<T["Row"][], O>>;
  deleteMany(ids: Writable<T, "delete", readonly RowId<T>[]>, options?: WriteOptions): Promise<void>;
}

type BulkOptions = WriteOptions & { upsert?: boolean; onConflict?: string | readonly string[] };
type Update = { id: AnyId; data: object };

function keyFields(id: AnyId): object {
  if (Array.isArray(id))
    throw new FanlightError(
      "BAD_REQUEST",
      "create takes a composite id as an object, which names its fields",
    );
  return isComposite(id) ? id : { id };
}

export function createWrites(send: SendWrite, path: string, url: string) {
  const own = { path } as never;
  const creating = (rows: readonly object[]) => (results: Results) => {
    for (const row of rows) results.create(own, row);
  };
  const updating = (updates: readonly Update[]) => (results: Results) => {
    for (const { id, data } of updates) results.update(own, id as never, data);
  };
  const deleting = (ids: readonly AnyId[]) => (results: Results) => {
    for (const id of ids) results.delete(own, id as never);
  };

  async function bulk(...[method, route, body, options, describe]: Parameters<SendWrite>) {
    const answer = await send<{ data?: object[] } | undefined>(
      method,
      `${url}/${route}`,
      body,
      options,
      describe,
    );
    return options?.returning === false ? undefined : answer?.data;
  }

  function createMany(rows: readonly object[], { upsert, onConflict, ...options }: BulkOptions = {}) {
    const body = { rows, upsert, onConflict: onConflict && [onConflict].flat() };
    return bulk("POST", "bulk", body, options, upsert ? undefined : creating(rows));
  }

  return {
    async create(data: object, id?: AnyId, options?: WriteOptions) {
      const row = id === undefined ? data : { ...data, ...keyFields(id) };
      return send("POST", url, row, options, creating([row]));
    },
    update: async (id: AnyId, data: object, options?: WriteOptions) =>
      send("PATCH", rowPath(url, id), data, options, updating([{ id, data }])),
    delete: async (id: AnyId, options?: WriteOptions) =>
      send("DELETE", rowPath(url, id), undefined, options, deleting([id])),
    upsert: async (data: object, options?: BulkOptions) =>
      (await createMany([data], { ...options, upsert: true }))?.[0],
    createMany,
    updateMany: (updates: readonly Update[], options?: WriteOptions) =>
      bulk("PATCH", "bulk", { updates }, options, updating(updates)),
    deleteMany: async (ids: readonly AnyId[], options?: WriteOptions) =>
      void (await bulk("POST", "bulk/delete", { ids }, options, deleting(ids))),
  };
}
