// Applies the server's results in steps, lays pending writes over them, and knows which commits they hold.
import { callListener } from "../core/errors.ts";
import { createTimer } from "../core/timer.ts";
import { FanlightError, REQUEST_MS } from "./errors.ts";
import type { KeyFields, Row, StepFrame } from "./frames.ts";
import type { Link } from "./link.ts";
import type { Draft, Edit } from "./optimistic.ts";
import { asPending, type Changes } from "./rows.ts";
import type { Meta } from "./schema.ts";

/** A subscription to one row has at most one row, and no `meta`. */
export interface LiveResult {
  rows: Row[];
  meta?: Meta;
  splitCursor?: string;
}

/** Where a live query's results come from: one subscription on the server, or several. */
export interface Source {
  keyFields: KeyFields;
  /** The server's newest result that a step has applied. */
  base?: LiveResult;
  /** The round of this socket that `base` is right for; 0 if it is not from this socket. */
  round: number;
  /** What each result has changed since the listeners were last told. */
  news: Changes<Row>[];
  /** Since the last result. */
  failure(): FanlightError | undefined;
  /** Whether this socket has sent it a result. */
  hasHeard(): boolean;
  /** Applies the frames that have come, and updates `round`. */
  takeStep(step: StepFrame): void;
  /** It has a new listener. */
  attend(): void;
  close(): void;
  onClientClosed?(): void;
}

export interface Follower extends Source {
  query: Row;
  /** Makes that the result to show, or else `base`. If that is news, it returns what tells the listeners. */
  show(overlaid?: LiveResult): (() => void) | undefined;
}

/** A write, or another's transaction, that the results do not all hold yet. */
export interface Commit {
  /** What the server calls it in a step. */
  ticket: number;
  edits: Edit[];
  /** It has been sent, but not over the socket that is open now. */
  isAdrift?: boolean;
  hasHappened?: boolean;
  /** The first round of this socket that holds it. */
  round?: number;
  heldBy: WeakSet<Follower>;
  timer: ReturnType<typeof createTimer>;
  onHeld?(isHeld: boolean): void;
}

export type Steps = ReturnType<typeof createResultSteps>;

const LONGEST_WAIT_MS = 1000;

export function createResultSteps(link: Link) {
  const followers = new Set<Follower>();
  const commits = new Map<number, Commit>(); // in the order of the calls
  const resuming = createTimer();
  const untold: (() => void)[] = [];
  let lastTicket = 0;
  let heldStep: StepFrame | undefined;
  let isResuming = false;

  function drop(commit: Commit, isHeld = false) {
    commits.delete(commit.ticket);
    commit.timer.stop();
    commit.onHeld?.(isHeld);
  }

  function retireCommits() {
    for (const commit of commits.values()) {
      if (commit.round === undefined) continue;
      for (const each of followers) if (each.round && each.round >= commit.round) commit.heldBy.add(each);
      const lacking = [...followers].filter((each) => !commit.heldBy.has(each));
      if (lacking.some((each) => !each.failure())) continue;
      // The rows of a query that has failed stay on screen, and so does what is laid over them.
      if (commit.edits.length && lacking.some((each) => each.base)) commit.onHeld?.(false);
      else drop(commit, !lacking.some((each) => each.base));
    }
  }

  function overlay(): Map<Follower, LiveResult> {
    const drafts = new Map<Follower, Draft>();
    function draftFor(each: Follower) {
      const { rows, meta } = each.base as LiveResult;
      if (!drafts.has(each))
        drafts.set(each, { rows: [...rows], query: each.query, keyFields: each.keyFields, meta });
      return drafts.get(each) as Draft;
    }
    for (const { edits, heldBy } of commits.values()) {
      for (const { path, apply } of edits) {
        const concerned = [...followers].filter(
          (each) => each.base && each.query.path === path && !each.query.select && !heldBy.has(each),
        );
        callListener(apply, concerned.map(draftFor));
      }
    }
    const results = new Map<Follower, LiveResult>();
    for (const [follower, draft] of drafts) {
      const { rows: given, meta } = follower.base as LiveResult;
      const unchanged = new Set(given);
      const rows = draft.rows.slice(0, meta?.limit).map((row) => (unchanged.has(row) ? row : asPending(row)));
      const total = (meta?.total ?? 0) + draft.rows.length - given.length;
      const hasMore = !!meta?.hasMore || rows.length < draft.rows.length;
      results.set(follower, { rows, meta: meta && { ...meta, total, hasMore } });
    }
    return results;
  }

  /** Every result is in place before the first listener is told. What a listener's own write changes comes after. */
  function show() {
    const isNested = untold.length > 0;
    retireCommits();
    const overlaid = commits.size ? overlay() : undefined;
    for (const each of followers) {
      const tell = each.show(overlaid?.get(each));
      if (tell) untold.push(tell);
    }
    if (isNested) return;
    for (const tell of untold) tell();
    untold.length = 0;
  }

  function apply(step = heldStep) {
    isResuming = false;
    heldStep = undefined;
    resuming.stop();
    if (step) for (const each of followers) each.takeStep(step);
    show();
  }

  const isUnplaced = (commit: Commit) => commit.isAdrift && commit.edits.length && commit.round === undefined;

  /**
   * After a drop, results come one by one, and until all have they could show a row twice or not at all. And a
   * step may hold a write that went another way without saying so.
   */
  const isIncomplete = (step: StepFrame) =>
    [...commits.values()].some(isUnplaced) ||
    (isResuming &&
      (step.behind || [...followers].some((each) => each.base && !each.hasHeard() && !each.failure())));

  function giveUpWaiting() {
    for (const commit of commits.values()) commit.isAdrift = false;
    apply();
  }

  const applyIfComplete = (otherwise: () => void) =>
    heldStep && !isIncomplete(heldStep) ? apply() : otherwise();

  link.steps.add((step) => {
    for (const [ticket, round] of Object.entries(step.commits ?? {})) {
      const commit = commits.get(Number(ticket));
      if (!commit) continue;
      commit.round = round;
      commit.hasHappened = true;
    }
    if (!isIncomplete(step)) return apply(step);
    if (!heldStep) resuming.start(LONGEST_WAIT_MS, giveUpWaiting);
    heldStep = step;
  });

  link.downs.add(() => {
    resuming.stop();
    heldStep = undefined;
    isResuming = true;
    for (const each of followers) each.round = 0;
    for (const commit of commits.values()) if (commit.hasHappened) commit.round = 0;
  });

  link.status.events.account.add(() => {
    for (const commit of commits.values()) commit.edits = [];
  });

  function begin(edits: Edit[]): Commit {
    const commit = { ticket: ++lastTicket, edits, heldBy: new WeakSet<Follower>(), timer: createTimer() };
    commits.set(commit.ticket, commit);
    return commit;
  }

  function cancel(commit: Commit) {
    drop(commit);
    applyIfComplete(show);
  }

  function ask({ ticket }: Commit, transaction?: string) {
    link.send("AWAIT_COMMIT", { ticket, transaction }, { oneWay: true }).catch(() => {});
  }

  /** Resolves when the results hold the commit, or with false after a second. */
  const whenHeld = (commit: Commit) =>
    new Promise<boolean>((resolve) => {
      commit.onHeld = resolve;
      if (!followers.size || !commits.has(commit.ticket)) return drop(commit, true);
      commit.timer.start(LONGEST_WAIT_MS, () => {
        if (!commit.edits.length) return drop(commit);
        resolve(false);
        commit.timer.start(REQUEST_MS, () => commit.round === undefined && cancel(commit));
      });
    });

  return {
    begin,
    cancel,
    show,

    add: (follower: Follower) => void followers.add(follower),

    remove(follower: Follower) {
      followers.delete(follower);
      if (commits.size) retireCommits();
    },

    /** A result must not follow an error that came after it, and nothing need wait for a query that has failed. */
    onFailure: (hasFrames: boolean) => (heldStep && hasFrames ? apply() : applyIfComplete(retireCommits)),

    /** The write has committed. Unless the server was given its ticket, it is now asked. */
    confirm(commit: Commit, isWatched: boolean): Promise<boolean> {
      commit.hasHappened = true;
      // Whatever a socket that opens later sends was read after the commit.
      if (!isWatched && !link.isOpen()) commit.round = 0;
      else if (!isWatched && followers.size) ask(commit);
      const held = whenHeld(commit);
      applyIfComplete(retireCommits);
      return held;
    },

    async waitForTransaction(id: string | number | bigint): Promise<boolean> {
      if (!/^\d{1,20}$/.test(String(id)))
        throw new FanlightError("BAD_REQUEST", "a transaction's id is a whole number");
      const commit = begin([]);
      const held = whenHeld(commit);
      if (followers.size) ask(commit, String(id));
      return held;
    },

    close() {
      resuming.stop();
      for (const commit of commits.values()) drop(commit);
    },
  };
}
