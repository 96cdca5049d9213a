// Sends a client's writes so that they take effect once each, in the order of their calls: several at a time
// over the socket, or one at a time over REST.
import type { Token } from "../core/connection.ts";
import { createTimer } from "../core/timer.ts";
import type { Credentials } from "./credentials.ts";
import { closedError, FanlightError, fromWire, lostAnswerError, REQUEST_MS, timeoutError } from "./errors.ts";
import { checkIfMatch, withEtag } from "./etag.ts";
import { type Frame, isError, toJson } from "./frames.ts";
import type { Http } from "./http.ts";
import type { Link } from "./link.ts";
import { editsOf, type Results } from "./optimistic.ts";
import { refuseFalseNull } from "./query.ts";
import type { Commit, Steps } from "./steps.ts";
import type { WriteOptions } from "./writes.ts";

/** `describe` is what `{optimistic: true}` means for this write. */
export type SendWrite = <Answer>(
  method: string,
  path: string,
  body: unknown,
  options?: WriteOptions,
  describe?: (results: Results) => void,
) => Promise<Answer>;

interface Write {
  method: string;
  path: string;
  body: string | undefined;
  options: WriteOptions;
  commit: Commit;
  calledAt: number;
  /** By the time of day, which goes on while a device sleeps. */
  firstSentAt?: number;
  /** The credentials at the time of the call, once they are known. */
  caller?: { token: Token };
  /** The request's id while it is on the socket, or `rest`. */
  sentAs?: string;
  needsRest?: boolean;
  /** Why an attempt got no answer. */
  loss?: FanlightError;
  resolve(answer: unknown): void;
  reject(error: FanlightError): void;
}

// Below what makes the server leave the socket's other frames unread.
const MOST_ON_SOCKET = 64;
const MOST_TEXT_ON_SOCKET = 600_000;
const REST = "rest";
// The server keeps a retry key for ten minutes, and an idempotency key for 24 hours.
const RETRY_KEY_MS = 540_000;
const IDEMPOTENCY_KEY_MS = 86_000_000;

const isUnanswered = ({ code, status = 0 }: FanlightError) =>
  /^(NETWORK_ERROR|CONNECTION_LOST|REQUEST_TIMEOUT|WRITE_OUTCOME_UNKNOWN)$/.test(code) ||
  (code === "HTTP_ERROR" && status > 501);

export function createWriteQueue(link: Link, http: Http, credentials: Credentials, steps: Steps) {
  const writes = new Set<Write>();
  const deadline = createTimer();
  const pause = createTimer();
  let stream: string | undefined;
  let lastId = 0;
  let answeredAt = 0;
  let losses = 0;
  let isPaused = false;
  let hasRetryKeys = true;

  function keysOf(write: Write) {
    write.firstSentAt ??= Date.now();
    stream ??= crypto.getRandomValues(new Uint32Array(5)).join("-");
    const retryKey = hasRetryKeys ? `${stream}.${write.commit.ticket}` : undefined;
    return { idempotencyKey: write.options.idempotencyKey || undefined, retryKey };
  }

  const isRepeatable = (write: Write) => hasRetryKeys || !!write.options.idempotencyKey;

  function unsend(write: Write) {
    // Its answer may still come, and is of no interest.
    const id = write.sentAs;
    if (link.routes.has(id)) link.routes.set(id, () => link.routes.delete(id));
    write.sentAs = undefined;
  }

  function fail(write: Write, error: FanlightError) {
    if (!writes.delete(write)) return;
    unsend(write);
    steps.cancel(write.commit);
    write.reject(error);
  }

  function onAnswer(write: Write, error: FanlightError | undefined, answer?: unknown) {
    const isWatched = write.sentAs !== REST;
    write.sentAs = undefined;
    // A server that is too busy for a repeat has not said whether the first attempt ran.
    const isBusy = (error?.status === 429 || error?.status === 503) && !/^PT/.test(error.code);
    const isOpen =
      error &&
      (isUnanswered(error) ||
        (isBusy && write.loss) ||
        (error.code === "TOKEN_FAILED" && write.options.keepTrying));
    if (!isOpen) {
      answeredAt = performance.now();
      losses = 0;
    }
    if (!error) {
      writes.delete(write);
      steps.confirm(write.commit, isWatched).then(() => write.resolve(answer));
    } else if (error.code === "IDEMPOTENCY_UNAVAILABLE" && hasRetryKeys && !write.options.idempotencyKey) {
      // The server refuses every later retry key of this socket too, so none of these has run.
      hasRetryKeys = false;
      for (const each of writes) if (!each.options.idempotencyKey) unsend(each);
    } else if (error.code === "UNAUTHORIZED" && isWatched) {
      write.needsRest = true; // which asks for a new token
    } else if (isOpen && isRepeatable(write)) {
      write.loss ??= error;
      write.commit.isAdrift = true;
      if (error.code === "CONNECTION_LOST") return;
      write.needsRest ||= isWatched;
      isPaused = true;
      pause.start(Math.min(250 * 2 ** losses++, 4000), resume);
    } else {
      fail(write, error);
    }
  }

  function sendOverSocket(write: Write) {
    const { method, path, body, options, commit } = write;
    const requestId = `w${++lastId}`;
    const { ifMatch, returning } = options;
    const payload = { method, path, ifMatch, returning, ticket: commit.ticket, ...keysOf(write) };
    const text = toJson({ type: "WRITE", requestId, payload });
    write.sentAs = requestId;
    link.routes.set(requestId, (frame: Frame) => {
      link.routes.delete(requestId);
      const { body, etag } = (frame as { payload: { body?: unknown; etag?: string } }).payload;
      onAnswer(write, isError(frame) ? fromWire(frame.payload.error) : undefined, withEtag(body, etag));
      advance();
    });
    link.request(body ? `${text.slice(0, -2)},"body":${body}}}` : text);
  }

  function sendOverRest(write: Write) {
    const { method, path, body, options, caller } = write;
    const { idempotencyKey, retryKey } = keysOf(write);
    const headers = {
      "If-Match": options.ifMatch,
      "Idempotency-Key": idempotencyKey,
      "Fanlight-Retry-Key": retryKey,
      Prefer: options.returning === false && "return=minimal",
    };
    const settle = (error?: FanlightError, answer?: unknown) => {
      if (writes.has(write)) onAnswer(write, error, answer);
      advance();
    };
    write.sentAs = REST;
    write.commit.isAdrift = true;
    http.send(method, path, body, headers, caller).then((answer) => settle(undefined, answer), settle);
  }

  /** A write's time runs from its call, or from the last answer, since a long queue that moves is no outage. */
  const timeLeft = ({ calledAt, firstSentAt = Infinity, options, caller }: Write) =>
    Date.now() - firstSentAt > (options.idempotencyKey ? IDEMPOTENCY_KEY_MS : RETRY_KEY_MS)
      ? 0
      : Math.max(calledAt, answeredAt) +
        (options.keepTrying && caller ? Infinity : REQUEST_MS) -
        performance.now();

  function watchFirst() {
    const [first] = writes;
    if (!first) {
      isPaused = false;
      pause.stop();
      return deadline.stop();
    }
    deadline.start(timeLeft(first), () => {
      fail(first, (!first.sentAs && first.loss) || timeoutError());
      advance();
    });
  }

  function advance() {
    watchFirst();
    let count = 0;
    let text = 0;
    for (const write of writes) {
      text += write.body?.length ?? 0;
      if (write.sentAs === REST) return;
      if (!write.sentAs) {
        if (!write.caller || link.isSwitching() || timeLeft(write) < 1000) return;
        if (
          write.needsRest ||
          !link.takes(write.caller.token, write.path.length + (write.body?.length ?? 0))
        ) {
          // A write that cannot be repeated is not risked on a network that is known to be down.
          const isHeldBack = isPaused || (!isRepeatable(write) && link.status.state === "reconnecting");
          if (!count && !isHeldBack) sendOverRest(write);
          return;
        }
        if (count && (count >= MOST_ON_SOCKET || text > MOST_TEXT_ON_SOCKET)) return;
        sendOverSocket(write);
      }
      count++;
    }
  }

  function resume() {
    isPaused = false;
    advance();
  }

  link.readies.add(resume);
  link.status.events.state.add(advance);
  link.downs.add(() => {
    for (const write of writes) {
      if (!write.sentAs || write.sentAs === REST) continue;
      link.routes.delete(write.sentAs);
      onAnswer(write, lostAnswerError());
    }
  });

  const send: SendWrite = (method, path, given, options = {}, describe) =>
    new Promise((resolve, reject) => {
      if (link.status.state === "closed") throw closedError();
      const body = toJson(given, refuseFalseNull);
      const { optimistic } = checkIfMatch(options);
      const effect = optimistic === true ? describe : optimistic;
      if (optimistic && !effect) throw new FanlightError("BAD_REQUEST", "optimistic must be a function here");
      const commit = steps.begin(effect ? editsOf(effect) : []);
      const calledAt = performance.now();
      const write = {
        method,
        path,
        body,
        options: { ...options },
        commit,
        calledAt,
        resolve,
        reject,
      } as Write;
      writes.add(write);
      if (writes.size === 1) watchFirst();
      credentials
        .current()
        .then(
          (token) => {
            write.caller = { token };
          },
          (error) => fail(write, error),
        )
        .then(advance);
      // Last, since a listener may itself write.
      if (commit.edits.length) steps.show();
    });

  return {
    send,
    close() {
      for (const write of writes) fail(write, closedError());
      advance();
    },
  };
}
