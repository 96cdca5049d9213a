// Matches requests with replies, and paces a backlog to fit the server's rate limit.
import { type ClientError, failure, LOST_ANSWER_MESSAGE, TIMEOUT_MESSAGE } from "../core/errors.ts";
import { createTimer } from "../core/timer.ts";
import type { OkFrame, RefusalFrame } from "./frames.ts";

const CALL_TIMEOUT_MS = 15_000;
// Refused frames are charged too, and a whole bucket of them closes the socket, so a backlog goes out
// through a window. The window shrinks when the server objects and grows back slowly.
const WIDEST_WINDOW = 16;
// An empty bucket is full again after this long, whatever the server's rate.
const REFILL_MS = 2000;
// Room in the bucket for frames that are not requests, such as heartbeats.
const SPARE_FRAMES = 4;

interface RequestFrame {
  t: string;
  ch?: string;
  [field: string]: unknown;
}

interface Request {
  id: number;
  text: string;
  ch?: string;
  /** `sub`, `unsub` and `auth` go ahead of calls, and end with their socket. */
  control: boolean;
  /** It has had to wait, so the rate limit delays it and does not fail it. */
  patient: boolean;
  onOk(reply: OkFrame): void;
  onError(error: ClientError): void;
}

export type Requests = ReturnType<typeof createRequests>;

export function createRequests(send: (text: string) => void) {
  const sent = new Map<number | null, Request>();
  const changing = new Set<string | undefined>(); // channels with a `sub` or `unsub` on the wire
  const pause = createTimer();
  // Each is in the order of its ids.
  let controls: Request[] = [];
  const calls: Request[] = [];
  let lastCallSent = 0;
  let lastId = 0;
  let maxBytes = 0; // 0 while there is no session
  let framesPerMs = 0;
  let paused = false;
  let windowSize = WIDEST_WINDOW;
  let lastOfflineId = 0;
  // The most that the server can have in its bucket against us. A frame counts from its reply on, since it was
  // charged no later, however frames were held up or bunched on the way.
  let spent = 0;
  let repliedAt = 0;

  function flush() {
    while (maxBytes && !paused) {
      const queue = controls[0] ? controls : calls;
      const next = queue[0];
      if (!next || (next.patient && sent.size + 1 > windowSize)) return;
      if (!next.control) {
        // A call waits for its channel's `sub`, so that a subscriber always hears its own publish.
        // A refused one waits for the answers to later calls, since it must not follow one that ran.
        if (changing.has(next.ch) || (next.id < lastCallSent && sent.size)) return;
        // Where the limit may strike, the offline backlog goes singly, so that no call can pass a refused one.
        const mayStrike = spent + sent.size + 1 + SPARE_FRAMES > framesPerMs * REFILL_MS;
        if (next.id <= lastOfflineId && sent.size && mayStrike) return;
        lastCallSent = next.id;
      }
      queue.shift();
      // The server would close the socket, and so fail every other request too.
      if (next.text.length * 3 > maxBytes && new TextEncoder().encode(next.text).length > maxBytes) {
        next.onError(failure("message_too_big", `a message may have at most ${maxBytes} bytes`));
        continue;
      }
      sent.set(next.id, next);
      if (next.control) changing.add(next.ch);
      send(next.text);
    }
  }

  function enqueue(request: Request) {
    const queue = request.control ? controls : calls;
    let place = queue.length;
    while ((queue[place - 1]?.id ?? 0) > request.id) place--;
    queue.splice(place, 0, request);
  }

  function submit(frame: RequestFrame, control: boolean, onOk: Request["onOk"], onError: Request["onError"]) {
    const id = ++lastId;
    const text = JSON.stringify({ ...frame, id });
    const request = { id, text, ch: frame.ch, control, patient: control, onOk, onError };
    enqueue(request);
    flush();
    request.patient ||= !sent.has(id);
    return request;
  }

  function failCallsBefore(id: number, error: ClientError) {
    while (calls[0] && calls[0].id < id) calls.shift()?.onError(error);
  }

  return {
    /** Callbacks, because the outcome must take effect before the next frame is read. */
    control<Reply>(frame: RequestFrame, onOk: (reply: Reply) => void, onError: Request["onError"]) {
      submit(frame, true, onOk as Request["onOk"], onError);
    },

    /** Runs at most once: it is sent again only if the server refused it. */
    call<Reply>(frame: RequestFrame): Promise<Reply> {
      const deadline = createTimer();
      return new Promise<Reply>((resolve, reject) => {
        const request = submit(frame, false, resolve as Request["onOk"], reject);
        deadline.start(CALL_TIMEOUT_MS, () => {
          request.patient = false;
          const place = calls.indexOf(request);
          if (place >= 0) calls.splice(place, 1);
          reject(failure("timeout", TIMEOUT_MESSAGE));
        });
      }).finally(deadline.stop);
    },

    onReply(reply: OkFrame | RefusalFrame) {
      // A frame that the server could not read is refused without its id, but replies come in order.
      const request = reply.id === null ? sent.values().next().value : sent.get(reply.id);
      if (!request) return;
      sent.delete(request.id);
      const now = performance.now();
      spent = Math.max(spent - (now - repliedAt) * framesPerMs, 0) + 1;
      repliedAt = now;
      if (request.control) changing.delete(request.ch);
      if (reply.t === "ok") {
        windowSize = Math.min(windowSize + 0.25, WIDEST_WINDOW);
        // Sending these again now would put them after a later call.
        if (!request.control && calls[0])
          failCallsBefore(request.id, failure("rate_limited", "too many messages"));
        request.onOk(reply);
      } else if (reply.code === "rate_limited" && request.patient) {
        if (!paused) windowSize = Math.ceil(Math.min(windowSize, sent.size + 1) / 2);
        paused = true;
        enqueue(request);
        pause.start(REFILL_MS, () => {
          paused = false;
          flush();
        });
      } else {
        request.onError(failure(reply.code, reply.msg));
      }
      flush();
    },

    onOpen(maxMessageBytes: number, framesPerSecond = 50) {
      framesPerMs = framesPerSecond / 1000;
      maxBytes = maxMessageBytes;
      lastOfflineId = lastId;
      spent = 0;
      flush();
    },

    onDown(flooded: boolean) {
      maxBytes = 0;
      paused = false;
      pause.stop();
      if (flooded) windowSize = 1;
      controls = [];
      for (const request of sent.values()) {
        if (!request.control) request.onError(failure("disconnected", LOST_ANSWER_MESSAGE));
      }
      sent.clear();
      changing.clear();
    },

    failWaiting: (error: ClientError) => failCallsBefore(Infinity, error),
  };
}
