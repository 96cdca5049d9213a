// Keeps a channel joined across sockets. Each cursor that is behind gets a join from its own position; the
// others skip what they have seen of that replay.
import { backoffMs, createTimer } from "../core/timer.ts";
import type { Cursor } from "./cursor.ts";
import { closedError, FanlightError, fromWire } from "./errors.ts";
import { type Frame, isError, type JoinedFrame } from "./frames.ts";
import type { Link, Party } from "./link.ts";

export interface MembershipEvents {
  /** On each socket, and after a replay: the server suspends a member, and its presence, during a long one. */
  onJoined(): void;
  onDown(): void;
  onFrame(frame: Frame): void;
  onError(error: FanlightError): void;
  forget(): void;
}

export type Membership = ReturnType<typeof openMembership>;

const FINAL_REFUSALS = /^(CHANNEL_FORBIDDEN|INVALID_|UNAUTHORIZED)/;

let lastId = 0;

export function openMembership(link: Link, channel: string, cursors: Set<Cursor>, events: MembershipEvents) {
  const retry = createTimer();
  const waiters: { resolve(): void; reject(error: FanlightError): void }[] = [];
  let joining: { id: string; cursors: Cursor[] } | undefined;
  let isMember = false;
  let isRefused = false;
  let isOver = false;
  let refusals = 0;
  let failure: FanlightError | undefined; // since it last joined

  function catchUp() {
    if (joining || isRefused || isOver || !link.isReady()) return;
    const behind = [...cursors].filter((cursor) => !cursor.isLive);
    if (!behind.length) return;
    // One that begins at the next message can go with any join.
    const start = behind.map((cursor) => cursor.start()).find(Boolean);
    const isAlike = (cursor: Cursor) => JSON.stringify(cursor.start() ?? start) === JSON.stringify(start);
    joining = { id: `j${++lastId}`, cursors: behind.filter(isAlike) };
    link.routes.set(joining.id, receive); // the refusal of a bad name may not name the channel
    link.write("join_channel", { channel, ...start }, joining.id);
  }

  function endJoining() {
    const asked = joining?.cursors ?? [];
    link.routes.delete(joining?.id);
    joining = undefined;
    return asked;
  }

  function tryAgain() {
    retry.stop();
    isRefused = false;
    catchUp();
  }

  function suspend() {
    retry.stop();
    endJoining();
    isMember = false;
    for (const cursor of cursors) cursor.isLive = false;
  }

  function turnAway(error: FanlightError) {
    for (const waiter of waiters.splice(0)) waiter.reject(error);
  }

  function fail(error: FanlightError) {
    failure = error;
    turnAway(error);
    events.onError(error);
  }

  function onJoined(frame: JoinedFrame) {
    const gap = endJoining()
      .map((cursor) => cursor.begin(frame))
      .find(Boolean);
    const isNew = !isMember;
    isMember = true;
    refusals = 0;
    failure = undefined;
    catchUp();
    if (isNew || frame.replayed) events.onJoined();
    for (const waiter of waiters.splice(0)) waiter.resolve();
    if (gap) events.onError(gap);
  }

  async function onRefused(error: FanlightError) {
    endJoining();
    isRefused = true;
    if (!FINAL_REFUSALS.test(error.code)) retry.start(backoffMs(refusals + 2), tryAgain);
    if (!refusals++ && error.code === "UNAUTHORIZED" && (await link.refresh())) tryAgain();
    else if (!isOver) fail(error);
  }

  function receive(frame: Frame) {
    const isAnswer = !!joining && frame.requestId === joining.id;
    if (frame.type === "broadcast" || frame.type === "broadcast_ack") {
      const message = frame.type === "broadcast" ? frame : undefined;
      const isOwn = !!message?.senderId && link.ownIds.includes(message.senderId);
      let isAnyBehind = false;
      for (const cursor of cursors) {
        cursor.advance(frame.seq, message, isOwn);
        isAnyBehind ||= !cursor.isLive;
      }
      if (isAnyBehind) catchUp();
    } else if (frame.type === "channel_joined") {
      if (isAnswer) onJoined(frame);
    } else if (frame.type === "channel_left") {
      suspend();
      onRefused(fromWire(frame));
    } else if (isAnswer && isError(frame)) {
      onRefused(fromWire(frame.payload.error));
    } else {
      events.onFrame(frame);
    }
  }

  function close(cause: FanlightError) {
    isOver = true;
    suspend();
    events.onDown();
    link.remove(party);
    link.routes.delete(`#${channel}`);
    link.write("leave_channel", { channel });
    turnAway(cause);
  }

  const party: Party = {
    onOpen: tryAgain,
    onRenewed: tryAgain,
    onDown() {
      suspend();
      events.onDown();
    },
    forget() {
      failure = undefined;
      events.forget();
    },
    fail: (error) => (error.code === failure?.code ? turnAway(error) : fail(error)),
    close: () => close(closedError()),
  };
  link.add(party);
  link.routes.set(`#${channel}`, receive);

  return {
    tryAgain,
    attend: () => isOver || link.attend(party),
    failure: () => failure,
    isMember: () => isMember,
    /** Settles with the server's answer. A join that was refused is tried again. */
    joined: () =>
      new Promise<void>((resolve, reject) => {
        if (isMember) return resolve();
        if (isOver) return reject(closedError());
        waiters.push({ resolve, reject });
        tryAgain();
      }),
    leave: () => close(new FanlightError("CHANNEL_LEFT", "the channel was left before it was joined")),
  };
}
