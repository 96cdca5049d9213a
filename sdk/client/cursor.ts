// One reader's place in a channel. It hands on each message once and in order, and knows no socket.
import type { Position } from "../realweb/subscriptions.ts";
import { FanlightError } from "./errors.ts";
import type { JoinedFrame, KeptMessage } from "./frames.ts";

/** Up to N kept messages back, the oldest kept one, or the one after a saved position. */
export type From = { last: number } | "start" | Position | null;

export interface Broadcast<Payload = unknown> {
  event: string;
  payload: Payload;
  seq: number;
  /** The sender's user, if there is one. */
  from?: string;
  /** In Unix milliseconds. */
  ts: number;
  /** Save it, and pass it as `from` to carry on after this message. */
  position: Position;
  /** It comes from history. */
  replayed: boolean;
}

export type Cursor = ReturnType<typeof createCursor>;

/** `"kept"` is `"start"` with no complaint about what is gone. */
export function createCursor(from: From | "kept" | undefined, deliver: (message: Broadcast) => void) {
  let replayEnd = 0;
  let pastEnd = 0; // of what was sent before it first joined, where the client's own broadcasts count too
  let handed = 0; // the newest message that it has passed

  function hand({ event, payload, seq, from, ts }: KeptMessage, epoch: string, replayed: boolean) {
    deliver({ event, payload, seq, from, ts, position: { epoch, seq }, replayed });
  }

  const cursor = {
    position: undefined as Position | undefined,
    /** The socket's messages follow on from its position. */
    isLive: false,

    /** The part of `join_channel` that says where to begin. */
    start(): { since?: Position; last?: number } | undefined {
      if (cursor.position) return { since: cursor.position };
      if (typeof from === "string") return { since: { epoch: "", seq: 0 } };
      if (!from) return undefined;
      return "last" in from ? { last: from.last } : { since: { epoch: from.epoch, seq: from.seq } };
    },

    /** Returns the error to report if messages are gone. */
    begin({ epoch, seq, gap, replayed }: JoinedFrame): FanlightError | undefined {
      const start = cursor.start();
      const since = start?.since;
      const isFirst = !cursor.position;
      const isNumberedAnew = since?.epoch !== epoch;
      const before = start ? seq - replayed : seq;
      if (isFirst) pastEnd = seq;
      else if (isNumberedAnew) pastEnd = handed = 0;
      replayEnd = seq;
      cursor.position = { epoch, seq: before };
      cursor.isLive = true;

      const isFromStart = isFirst && typeof from === "string";
      if (!since || !(isFromStart ? from === "start" && before > 0 : gap)) return undefined;
      // After a new epoch, nothing tells where the old one ended.
      const details = { from: since.seq + 1, to: isNumberedAnew && !isFromStart ? undefined : before };
      return new FanlightError("CHANNEL_HISTORY_GAP", "some messages are no longer kept; reload your state", {
        details,
      });
    },

    /** With no `message`, the number is one of the client's own. A hole ends `isLive`. */
    advance(seq: number, message?: KeptMessage, isOwn?: boolean) {
      const { position } = cursor;
      if (!cursor.isLive || !position || seq <= position.seq) return;
      cursor.isLive = seq === position.seq + 1;
      if (!cursor.isLive) return;
      cursor.position = { epoch: position.epoch, seq };
      handed = seq;
      if (message && (!isOwn || seq <= pastEnd)) hand(message, position.epoch, seq <= replayEnd);
    },

    /** Hands on a message from before its position, unless that would repeat one or break the order. */
    backfill(message: KeptMessage) {
      const { position } = cursor;
      if (!position || message.seq <= handed || message.seq > position.seq) return;
      handed = message.seq;
      hand(message, position.epoch, true);
    },
  };
  return cursor;
}
