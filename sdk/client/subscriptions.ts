// Live queries as their listeners see them. Identical ones share one subscription on the server.
import { callListener } from "../core/errors.ts";
import { type ErrorListener, type FanlightError, report } from "./errors.ts";
import { type LiveQuery, openFeed } from "./feed.ts";
import type { Row } from "./frames.ts";
import type { Link } from "./link.ts";
import { createListeners } from "./listeners.ts";
import { queryKey } from "./query.ts";
import { applyEdits, type Changes } from "./rows.ts";
import type { Follower, LiveResult, Source, Steps } from "./steps.ts";

/** Makes one result of several subscriptions. `open` makes each, with these additions to the query. `show` is for
 * a result that changes outside a step. */
export type Compose = (open: (more?: Row) => Source, show: () => void) => Source;

export type Subscribe = ReturnType<typeof createSubscriptions>;
type ResultListener = (result: LiveResult, changes: Changes<Row>) => void;

function openSubscription(link: Link, steps: Steps, query: LiveQuery, compose: Compose = (open) => open()) {
  const results = createListeners<Parameters<ResultListener>>();
  const errors = createListeners<[FanlightError]>();
  let result: LiveResult | undefined; // as it is shown
  let isOverlaid = false;

  const source = compose(
    (more) =>
      openFeed(link, steps, { ...query, payload: { ...query.payload, ...more } }, errors.emit, () => {
        source.base = result = undefined;
        isOverlaid = false;
      }),
    steps.show,
  );

  const follower: Follower = Object.assign(source, {
    query: query.payload,
    show(overlaid?: LiveResult) {
      const { base, news, keyFields } = follower;
      const before = result;
      let next = overlaid ?? base;
      if (!next || !(news.length || overlaid || isOverlaid)) return undefined;
      let changes = news.length === 1 && !overlaid && !isOverlaid ? news[0] : undefined;
      if (!changes) {
        const applied = applyEdits(before?.rows ?? [], next.rows, keyFields);
        if (overlaid) next = { ...next, rows: applied.rows };
        changes = applied.changes;
      }
      const { rows, meta } = next;
      const isSame = () =>
        rows.length === before?.rows.length &&
        meta?.total === before.meta?.total &&
        rows.every((row, place) => row === before.rows[place]);
      const isNews = news.length > 0 || !isSame();
      isOverlaid = !!overlaid;
      follower.news = [];
      if (!isNews) return undefined;
      const shown = next;
      const whole = { ...changes, initial: !before };
      result = shown;
      return () => {
        results.emit(shown, whole);
        // Only a result from the server ends a failure.
        const failure = follower.failure();
        if (failure) errors.emit(failure);
      };
    },
  });
  steps.add(follower);

  return { results, errors, source: follower, result: () => result };
}

export function createSubscriptions(link: Link, steps: Steps) {
  const shared = new Map<string, ReturnType<typeof openSubscription>>();
  let composed = 0; // such a query has a state of its own, so it is never shared

  return (
    query: LiveQuery,
    onResult: ResultListener,
    onError?: ErrorListener,
    compose?: Compose,
  ): (() => void) => {
    const key = queryKey([query.type, query.payload, compose && ++composed]);
    // From a copy, since the caller may change its objects before the next socket is sent them.
    const known = link.status.state === "closed" ? undefined : shared.get(key);
    const subscription =
      known ?? openSubscription(link, steps, { ...query, payload: JSON.parse(key)[1] }, compose);
    shared.set(key, subscription);
    if (known) known.source.attend();

    let isFirst = true;
    let handed: LiveResult | undefined;
    function hand(result: LiveResult, changes?: Changes<Row>) {
      // A listener that another query's listener adds in the middle of a step has had that step's result.
      if (result === handed) return;
      handed = result;
      const { rows, meta } = result;
      const news =
        changes && !isFirst ? changes : { added: [...rows], changed: [], removed: [], initial: true };
      isFirst = false;
      // A copy, because deltas refer to places in ours, and a listener may sort its own.
      onResult({ rows: [...rows], meta }, news);
    }
    const stops = [
      // An earlier listener may have signed the user out.
      subscription.results.add((result, changes) => subscription.result() && hand(result, changes)),
      subscription.errors.add((error) => report(onError, error)),
    ];
    const result = subscription.result();
    const failure = subscription.source.failure();
    if (result) callListener(hand, result);
    if (failure) report(onError, failure);

    return () => {
      for (const stop of stops) stop();
      if (!subscription.results.isEmpty() || shared.get(key) !== subscription) return;
      shared.delete(key);
      subscription.source.close();
      steps.remove(subscription.source);
    };
  };
}
