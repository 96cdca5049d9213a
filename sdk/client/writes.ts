// A collection's writes, over REST.
import { FanlightError } from "./errors.ts";
import { checkIfMatch } from "./etag.ts";
import type { Http } from "./http.ts";
import { type AnyId, isComposite, rowPath } from "./ids.ts";
import type { Fields, Patch, RowId, Table, Values } from "./schema.ts";

export interface WriteOptions {
  /** From `etagOf`. If the row has changed since, nothing is written and the call fails with status 412. */
  ifMatch?: string;
  /** A repeat with the same key gets the first answer, and writes nothing. */
  idempotencyKey?: string;
  /** With `false` the server sends no row back. */
  returning?: boolean;
}

interface UpsertOptions<T extends Table> extends WriteOptions {
  /** The unique fields that tell whether the row exists. The key by default. */
  onConflict?: Fields<T> | Fields<T>[number];
}

type Written<Result, Options> = Options extends { returning: false } ? undefined : Result;

export interface Writes<T extends Table> {
  create<O extends WriteOptions = object>(
    data: Values<T>,
    id?: Exclude<RowId<T>, readonly unknown[]>,
    options?: O,
  ): Promise<Written<T["Row"], O>>;
  update<O extends WriteOptions = object>(
    id: RowId<T>,
    data: Patch<T>,
    options?: O,
  ): Promise<Written<T["Row"], O>>;
  delete(id: RowId<T>, options?: WriteOptions): Promise<void>;
  upsert<O extends UpsertOptions<T> = object>(data: Values<T>, options?: O): Promise<Written<T["Row"], O>>;
  /** This and the next two are one transaction each. */
  createMany<O extends UpsertOptions<T> & { upsert?: boolean } = object>(
    rows: readonly Values<T>[],
    options?: O,
  ): Promise<Written<T["Row"][], O>>;
  updateMany<O extends WriteOptions = object>(
    updates: readonly { id: RowId<T>; data: Patch<T> }[],
    options?: O,
  ): Promise<Written<T["Row"][], O>>;
  deleteMany(ids: readonly RowId<T>[], options?: WriteOptions): Promise<void>;
}

type BulkOptions = WriteOptions & { upsert?: boolean; onConflict?: string | readonly string[] };

function keyFields(id: AnyId): object {
  if (Array.isArray(id))
    throw new FanlightError(
      "BAD_REQUEST",
      "create takes a composite id as an object, which names its fields",
    );
  return isComposite(id) ? id : { id };
}

export function createWrites(http: Http, path: string) {
  const write = async <Answer>(method: string, target: string, body: unknown, options: WriteOptions = {}) =>
    http.call<Answer>(method, target, body, {
      "If-Match": checkIfMatch(options).ifMatch,
      "Idempotency-Key": options.idempotencyKey,
      Prefer: options.returning === false && "return=minimal",
    });

  async function bulk(method: string, route: string, body: object, options?: WriteOptions) {
    const answer = await write<{ data?: object[] } | undefined>(method, `${path}/${route}`, body, options);
    return options?.returning === false ? undefined : answer?.data;
  }

  const createMany = (rows: readonly object[], { upsert, onConflict, ...options }: BulkOptions = {}) =>
    bulk("POST", "bulk", { rows, upsert, onConflict: onConflict && [onConflict].flat() }, options);

  return {
    create: async (data: object, id?: AnyId, options?: WriteOptions) =>
      write("POST", path, id === undefined ? data : { ...data, ...keyFields(id) }, options),
    update: async (id: AnyId, data: object, options?: WriteOptions) =>
      write("PATCH", rowPath(path, id), data, options),
    delete: async (id: AnyId, options?: WriteOptions) =>
      write("DELETE", rowPath(path, id), undefined, options),
    upsert: async (data: object, options?: BulkOptions) =>
      (await createMany([data], { ...options, upsert: true }))?.[0],
    createMany,
    updateMany: (updates: readonly object[], options?: WriteOptions) =>
      bulk("PATCH", "bulk", { updates }, options),
    deleteMany: async (ids: readonly AnyId[], options?: WriteOptions) =>
      void (await bulk("POST", "bulk/delete", { ids }, options)),
  };
}
