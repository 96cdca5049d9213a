import type { Collection, MaybeFields, MaybeInclude, RowOptions } from "../client/collection.ts";
import type { FanlightError } from "../client/errors.ts";
import { plainFilters, withFiltersRead } from "../client/filters.ts";
import { type Row, toJson } from "../client/frames.ts";
import { queryKey, refuseFalseNull } from "../client/query.ts";
import type { Changes } from "../client/rows.ts";
import type { Meta, Params, RowId, Selected, Table } from "../client/schema.ts";
import { stopAll, type Update, useSource } from "./source.ts";

interface Live<Data> {
  /** It stays while there is an error, so that rows remain on screen during an outage. */
  data: Data;
  /** Until the next result. */
  error?: FanlightError;
  /** Neither a result nor an error has come yet. */
  loading: boolean;
}

interface LiveList<Row> extends Live<Row[]> {
  meta?: Meta;
  changes?: Changes<Row>;
}

const keepingData =
  <State extends Live<unknown>>(update: Update<State>) =>
  (error: FanlightError) =>
    update((before) => ({ ...before, error, loading: false }));

/** JSON shows undefined and NaN as null or not at all, so a query that is refused for one is told by its fault. */
function dependencyKey(query: Row): string {
  try {
    toJson(withFiltersRead(plainFilters, query), refuseFalseNull);
    return queryKey(query);
  } catch (fault) {
    return queryKey(query) + fault;
  }
}

/** `params` are compared by value. With a null collection it waits. */
export function useLiveQuery<
  T extends Table,
  const F extends MaybeFields<T> = undefined,
  const I extends MaybeInclude<T> = undefined,
  const D extends boolean = false,
>(
  collection: Collection<T> | null | undefined,
  params?: Params<NoInfer<T>, F, I, D>,
): LiveList<Selected<T, F, I, D>> {
  const initial = { data: [], loading: !!collection };
  return useSource<LiveList<Selected<T, F, I, D>>>(
    initial,
    (update) =>
      stopAll(
        collection?.listen<F, I, D>(
          params as Params<T, F, I, D>,
          (page, changes) => update(() => ({ ...page, changes, loading: false })),
          keepingData(update),
        ),
        collection?.onAccountChange(() => update(() => initial)),
      ),
    [collection, dependencyKey({ ...params })],
  );
}

/** `data` is undefined while the row is missing or hidden, and has an ETag. With a null id it waits. */
export function useLiveRow<T extends Table, const I extends MaybeInclude<T> = undefined>(
  collection: Collection<T>,
  id: RowId<NoInfer<T>> | null | undefined,
  options?: RowOptions<NoInfer<T>, I>,
): Live<Selected<T, undefined, I> | undefined> {
  const initial = { data: undefined, loading: id != null };
  return useSource<Live<Selected<T, undefined, I> | undefined>>(
    initial,
    (update) =>
      id == null
        ? undefined
        : stopAll(
            collection.listenById<I>(
              id as RowId<T>,
              (data) => update(() => ({ data, loading: false })),
              keepingData(update),
              options as RowOptions<T, I>,
            ),
            collection.onAccountChange(() => update(() => initial)),
          ),
    [collection, dependencyKey({ ...options, id })],
  );
}
