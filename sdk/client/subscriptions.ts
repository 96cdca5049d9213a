// Live queries. Identical ones share one subscription on the server.
import { callListener } from "../core/errors.ts";
import { backoffMs, createTimer } from "../core/timer.ts";
import { type ErrorListener, FanlightError, fromWire, REQUEST_MS, report } from "./errors.ts";
import { etagOf, withEtag } from "./etag.ts";
import {
  type ErrorFrame,
  type Frame,
  isError,
  type KeyFields,
  type ListFrame,
  type Row,
  type RowFrame,
} from "./frames.ts";
import type { Link, Party } from "./link.ts";
import { createListeners } from "./listeners.ts";
import { queryKey } from "./query.ts";
import { applyEdits, type Changes } from "./rows.ts";
import type { Meta } from "./schema.ts";

/** A subscription to one row has at most one row, and no `meta`. */
export interface LiveResult {
  rows: Row[];
  meta?: Meta;
}

export interface LiveQuery {
  type: "subscribe_collection" | "subscribe_one";
  payload: Row;
  /** Asked if the server's count fails before there has been any. */
  count?(): Promise<number>;
}

export type Subscribe = ReturnType<typeof createSubscriptions>;
type ResultListener = (result: LiveResult, changes: Changes<Row>) => void;

const PASSING = /^(RATE_LIMITED|DB_POOL_EXHAUSTED|ROLE_LOOKUP_FAILED)$|_UNAVAILABLE$/;

let lastId = 0;

function openSubscription(link: Link, query: LiveQuery) {
  const results = createListeners<Parameters<ResultListener>>();
  const errors = createListeners<[FanlightError]>();
  const timer = createTimer(); // the first result's deadline, or the wait before trying again
  let id: string | undefined; // on the current socket
  let result: LiveResult | undefined;
  let failure: FanlightError | undefined; // since the last result
  let keyFields: KeyFields = [];
  let total: number | undefined;
  let hasAskedForTotal = false;
  let heldForTotal: Frame[] | undefined;
  let refusals = 0;

  function detach() {
    timer.stop();
    link.routes.delete(id);
    if (id) link.write("unsubscribe", { subscriptionId: id });
    id = heldForTotal = undefined;
  }

  function attach() {
    detach();
    if (!link.isReady()) return;
    id = `s${++lastId}`;
    link.routes.set(id, receive);
    link.write(query.type, { ...query.payload, subscriptionId: id }, id);
    timer.start(REQUEST_MS, () =>
      fail(new FanlightError("SUBSCRIPTION_TIMEOUT", "no first result came in time")),
    );
  }

  function fail(error: FanlightError) {
    failure = error;
    errors.emit(error);
  }

  function deliver(next: LiveResult, changes: Changes<Row>) {
    changes.initial = !result;
    result = next;
    failure = undefined;
    refusals = 0;
    results.emit(next, changes);
  }

  async function onRefusal({ type, payload }: ErrorFrame) {
    const error = fromWire(payload.error);
    const refusedId = id;
    // After an ERROR the server holds no subscription, so it will not try again by itself.
    if (type === "ERROR" && PASSING.test(error.code)) timer.start(backoffMs(refusals++ + 2), attach);
    if (error.code !== "UNAUTHORIZED") return fail(error);
    const canRetry = !refusals++ && (await link.refresh());
    if (id !== refusedId) return;
    if (canRetry) attach();
    else fail(error);
  }

  function takeRow({ row, etag }: RowFrame) {
    const before = result?.rows ?? [];
    const { rows, changes } = applyEdits(before, row ? [row] : [], []);
    const isSame = rows[0] === before[0] && etagOf(before[0]) === etag;
    deliver({ rows: isSame || !row ? rows : [withEtag(row, etag)] }, changes);
  }

  /** Frames wait meanwhile, since each builds on the one before. */
  async function askForTotal(frame: ListFrame) {
    const held = [frame];
    heldForTotal = held;
    const counted = await query.count?.().catch((error) => void (heldForTotal === held && fail(error)));
    if (heldForTotal !== held) return;
    heldForTotal = undefined;
    hasAskedForTotal = true;
    total = counted;
    held.forEach(receive);
  }

  function takeList(frame: ListFrame) {
    total = frame.meta.total ?? total;
    if (total === undefined && !hasAskedForTotal) return void askForTotal(frame);
    if (total === undefined && query.payload.countOnly) return;
    if (frame.rows) keyFields = frame.pks ?? [];
    const { rows, changes } = applyEdits(result?.rows ?? [], frame.rows ?? frame.edits ?? [], keyFields);
    const { limit, offset, hasMore, nextCursor } = frame.meta;
    const meta: Meta = { total: total ?? offset + rows.length, limit, offset, hasMore };
    if (frame.meta.total === undefined) meta.hasMore = offset + rows.length < meta.total;
    if (nextCursor) meta.nextCursor = nextCursor;
    deliver({ rows, meta }, changes);
  }

  function receive(frame: Frame) {
    timer.stop();
    if (heldForTotal) heldForTotal.push(frame);
    else if (isError(frame)) onRefusal(frame);
    else if (frame.type === "single_update") takeRow(frame);
    else takeList(frame as ListFrame);
  }

  const party: Party = {
    onOpen: attach,
    onDown: detach,
    onRenewed: () => failure && attach(),
    forget() {
      result = failure = total = undefined;
      hasAskedForTotal = false;
    },
    fail: (error) => error.code === failure?.code || fail(error),
    close() {
      detach();
      link.remove(party);
    },
  };
  link.add(party);

  return { results, errors, party, latest: () => ({ result, failure }) };
}

export function createSubscriptions(link: Link) {
  const shared = new Map<string, ReturnType<typeof openSubscription>>();

  return (query: LiveQuery, onResult: ResultListener, onError?: ErrorListener): (() => void) => {
    const key = queryKey([query.type, query.payload]);
    // From a copy, since the caller may change its objects before the next socket is sent them.
    const known = link.status.state === "closed" ? undefined : shared.get(key);
    const subscription = known ?? openSubscription(link, { ...query, payload: JSON.parse(key)[1] });
    shared.set(key, subscription);
    if (known) link.attend(known.party);

    let isFirst = true;
    function hand({ rows, meta }: LiveResult, changes?: Changes<Row>) {
      const news =
        changes && !isFirst ? changes : { added: [...rows], changed: [], removed: [], initial: true };
      isFirst = false;
      // A copy, because deltas refer to places in ours, and a listener may sort its own.
      onResult({ rows: [...rows], meta }, news);
    }
    const stops = [
      // An earlier listener may have signed the user out.
      subscription.results.add((result, changes) => subscription.latest().result && hand(result, changes)),
      subscription.errors.add((error) => report(onError, error)),
    ];
    const { result, failure } = subscription.latest();
    if (result) callListener(hand, result);
    if (failure) report(onError, failure);

    return () => {
      for (const stop of stops) stop();
      if (!subscription.results.isEmpty() || shared.get(key) !== subscription) return;
      shared.delete(key);
      subscription.party.close();
    };
  };
}
