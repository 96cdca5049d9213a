// The Rebase socket on the connection core: signs in, routes frames, and tells subscriptions and channels
// when to start over.
import { createConnection, type Socket, type Token } from "../core/connection.ts";
import { createTimer } from "../core/timer.ts";
import { accountOf, type Credentials, isOpaque, isSameCaller, tokenLifeMs } from "./credentials.ts";
import {
  accountError,
  closedError,
  FanlightError,
  fromWire,
  ignorable,
  REQUEST_MS,
  timeoutError,
} from "./errors.ts";
import { type Frame, type HelloFrame, isError, type StepFrame, toJson } from "./frames.ts";
import { createListeners } from "./listeners.ts";
import { createOutbox, type SendOptions } from "./outbox.ts";
import { createSignIn, isRefusal, type SignIn } from "./sign-in.ts";
import { createStatus, onWake } from "./status.ts";

/** A subscription or a joined channel. While there is one, the link never stops dialling. */
export interface Party {
  /** There is a new socket, and it has signed in. */
  onOpen(): void;
  onDown(): void;
  /** The socket has a new token, which may allow what the last one did not. */
  onRenewed(): void;
  /** What it holds was read as somebody else. */
  forget(): void;
  fail(error: FanlightError): void;
  close(): void;
}

export type Link = ReturnType<typeof createLink>;

const SIGN_IN_FAILED = 4000;
const MOST_NEEDLESS_DIALS = 5;
const SOCKETS_REMEMBERED = 1000;
const MOST_BYTES_OF_A_VISITOR = 65_536;

/** `prepare` runs at first need, so that a fault in the options is thrown to the caller. */
export function createLink(
  prepare: () => () => Socket,
  credentials: Credentials,
  connectsOnce: boolean,
  impersonate?: string,
) {
  const parties = new Set<Party>();
  const routes = new Map<string | undefined, (frame: Frame) => void>(); // by subscription id, or #channel
  const ownIds: string[] = []; // of this client's sockets, newest first
  const status = createStatus((error) => tell((party) => party.fail(error)), connectsOnce);
  const outbox = createOutbox((text) => connection.request(text));
  let session:
    | { signIn: SignIn; token: Token; hello?: HelloFrame; isReady?: boolean; refusal?: FanlightError }
    | undefined;
  const steps = createListeners<[StepFrame]>();
  const downs = createListeners<[]>();
  const readies = createListeners<[]>();
  const failedSignIns = createListeners<[FanlightError]>();
  let switches = 0; // changes of credentials that are under way; what is new waits for them
  let account = typeof credentials.token === "string" ? accountOf(credentials.token) : "";
  let questions = 0; // to the token function, whose answer may be another user
  let failures = 0;
  let isHangingUp = false;
  let isPaused = false;
  let stopWaking: (() => void) | undefined;

  const connection = createConnection(
    {
      token: credentials.current,
      createSocket: () => prepare()(),
      greet(token) {
        const send = (token: string) => outbox.send("AUTHENTICATE", { token, impersonate }, { urgent: true });
        session = { signIn: createSignIn(send), token };
        if (account) expectAccount(token); // now, since the sign-in may fail
      },
      ping: () => connection.send('{"type":"ping"}'),
      async authenticate(token) {
        const isStale = token && token === session?.signIn.accepted;
        await adopt((isStale && (await credentials.replace(token))) || token);
        return tokenLifeMs(session?.signIn.accepted);
      },
      onText: (text) => receive(JSON.parse(text)),
      onDown() {
        const refusal = session?.refusal;
        session?.signIn.end();
        session = undefined;
        outbox.shut();
        tell((party) => party.onDown());
        downs.emit();
        if (isHangingUp) return;
        if (failures >= MOST_NEEDLESS_DIALS && !parties.size && outbox.isEmpty()) rest();
        else status.onDown(refusal);
      },
      onError(caught) {
        const error = asApiError(caught);
        // Once the server has been reached, the likely cause is an outage, which requests may outlast.
        if (!ownIds.length) outbox.failWaiting(error);
        failAll(error);
      },
    },
    (earlier) => {
      failures = earlier + 1;
      return 250 + Math.random() * (Math.min(1000 * 2 ** failures, 30_000) - 250);
    },
  );

  const asApiError = (cause: unknown) =>
    cause instanceof FanlightError ? cause : new FanlightError("CONNECTION_LOST", String(cause), { cause });

  function tell(action: (party: Party) => void) {
    for (const party of [...parties]) if (parties.has(party)) action(party);
  }

  function complain(error: FanlightError) {
    if (!status.events.error.emit(error)) console.warn(error);
  }

  /** While the socket still has a good token, a failure to get the next one concerns no party. */
  function failAll(error: FanlightError) {
    failedSignIns.emit(error);
    if (session?.isReady || !parties.size) return complain(error);
    status.events.error.emit(error);
    tell((party) => party.fail(error));
  }

  function hangUp() {
    isHangingUp = true;
    connection.close(1000, "client_closed");
    isHangingUp = false;
  }

  function rest() {
    hangUp();
    status.enter("idle");
  }

  function dial() {
    if (isPaused || status.state === "closed") return;
    prepare();
    stopWaking ??= onWake(() => status.state === "idle" || connection.connect());
    connection.connect();
    if (status.state === "idle" || (status.state === "connected" && !session)) status.enter("connecting");
  }

  /** If the token is another user's, nothing that was read or queued before is theirs. */
  function noteAccount(token: Token) {
    const before = account;
    account = accountOf(token);
    if (account === before) return;
    if (before) outbox.failWaiting(accountError());
    tell((party) => party.forget());
    if (before) status.events.account.emit();
  }

  /** An opaque token is somebody's only once the server has accepted it. */
  function expectAccount(token: Token) {
    if (!isOpaque(token)) noteAccount(token);
  }

  function watch({ hello, signIn }: NonNullable<typeof session>) {
    connection.established(hello?.heartbeatMs ?? 0, tokenLifeMs(signIn.accepted));
  }

  /** Puts the token to use: on this socket if it is the same user's, and else on a new one. */
  async function adopt(token: Token) {
    const mine = session;
    if (status.state === "idle") return;
    if (!mine?.isReady || accountOf(token) !== account) {
      hangUp();
      expectAccount(token);
      return dial();
    }
    const isNew = await mine.signIn.offer(token).catch((error) => {
      // After a refusal the socket keeps its earlier token, for as long as that lasts.
      if (mine !== session) return false;
      if (!isRefusal(error)) connection.retry(SIGN_IN_FAILED, "sign_in_failed");
      throw error;
    });
    if (!isNew || mine !== session) return;
    watch(mine);
    tell((party) => party.onRenewed());
  }

  async function start(hello: HelloFrame) {
    const mine = session;
    if (!mine) return;
    mine.hello = hello;
    ownIds.unshift(hello.clientId);
    ownIds.splice(SOCKETS_REMEMBERED);
    try {
      if (!hello.capabilities.includes("steps"))
        throw new FanlightError("NOT_SUPPORTED", "the server does not offer the capability steps");
      await mine.signIn.offer(mine.token).catch(async (error) => {
        const fresh = isRefusal(error) && (await credentials.replace(mine.token));
        if (!fresh) throw error;
        await mine.signIn.offer(fresh);
      });
    } catch (caught) {
      if (mine !== session) return;
      const error = asApiError(caught);
      if (isRefusal(error)) mine.refusal = error;
      // Going on as a visitor would pass off a visitor's rows as the user's.
      connection.retry(SIGN_IN_FAILED, "sign_in_failed");
      if (error.code === "TOO_MANY_SOCKETS") return status.reportLoss({ reason: error.code });
      if (mine.refusal) outbox.failWaiting(error);
      return failAll(error);
    }
    if (mine === session) noteAccount(mine.signIn.accepted);
    if (mine !== session) return;
    mine.isReady = true;
    watch(mine);
    tell((party) => party.onOpen());
    if (!switches) outbox.open();
    readies.emit();
    status.enter("connected");
  }

  const isReady = () => !!session?.isReady && !switches;

  /** Settles with the next sign-in, or when no socket is wanted any more. */
  const nextSignIn = () =>
    new Promise<void>((resolve, reject) => {
      const deadline = createTimer();
      function settle(error?: FanlightError) {
        for (const stop of stops) stop();
        if (error) reject(error);
        else resolve();
      }
      const stops = [
        deadline.stop,
        failedSignIns.add(settle),
        status.events.state.add((state) => {
          if (state === "closed") settle(closedError());
          else if (state === "connected" || state === "idle") settle();
        }),
      ];
      deadline.start(REQUEST_MS, () => settle(timeoutError()));
    });

  async function takeCredentials() {
    if (status.state === "idle") {
      if (!parties.size && outbox.isEmpty()) return;
      if (!isPaused) return dial();
    }
    // A sign-in takes up what the refresh step provides. Dialling for it would escape the backoff.
    if (status.state === "closed" || (session && !session.isReady && credentials.isRefreshing())) return;
    switches++;
    outbox.pause();
    try {
      questions++;
      const token = await credentials.current().finally(() => questions--);
      if (isPaused) expectAccount(token);
      else await adopt(token);
    } catch (caught) {
      const error = asApiError(caught);
      complain(error);
      throw error;
    } finally {
      switches--;
      if (isReady()) tell((party) => party.onRenewed());
      if (isReady()) outbox.open();
      readies.emit();
    }
  }

  function receive(frame: Frame) {
    if (frame.type === "hello") return void start(frame);
    if (frame.type === "step") return void steps.emit(frame);
    const error = isError(frame) ? fromWire(frame.payload.error) : undefined;
    const route = routes.get(frame.channel ? `#${frame.channel}` : (frame.subscriptionId ?? frame.requestId));
    if (outbox.settle(frame.requestId, error, "payload" in frame && frame.payload)) return;
    if (route) return route(frame);
    // What remains is about the socket, or about a subscription that has ended.
    if (!error || frame.subscriptionId) return;
    if (frame.type === "AUTH_ERROR") status.events.error.emit(error);
    else complain(error);
  }

  function need() {
    if (status.state === "closed") throw closedError();
    if (status.state === "idle") dial();
  }

  /** The party has a new user: it needs a socket, or else the news that there is none. */
  function attend(party: Party) {
    need();
    // A turn later, so that the caller can add its error handler first.
    if (status.loss)
      Promise.resolve().then(() => status.loss && parties.has(party) && party.fail(status.loss));
  }

  /** After the server asked for a sign-in. Tells whether there is a new token to try again with. */
  async function refresh(): Promise<boolean> {
    const mine = session;
    try {
      const token = await credentials.replace(mine?.signIn.accepted);
      if (token && mine === session) await adopt(token);
      return !!token;
    } catch (error) {
      complain(asApiError(error));
      return false;
    }
  }

  return {
    status,
    routes,
    ownIds,
    refresh,
    attend,
    settle: outbox.settle,
    steps,
    downs,
    /** There is a new socket, or a change of credentials has ended. */
    readies,
    isOpen: () => !!session?.isReady,
    isReady,
    isSwitching: () => switches > 0,
    request: connection.request,

    /** Whether the socket acts as that token's holder, and takes a frame with that many characters of data. */
    takes(token: Token, length: number): boolean {
      if (!session?.isReady || !isSameCaller(token, session.signIn.accepted)) return false;
      return (
        3 * length + 1000 <
        Math.min(session.hello?.maxMessageBytes ?? 0, token ? Infinity : MOST_BYTES_OF_A_VISITOR)
      );
    },

    /** Empty for a visitor, and undefined while the token function may yet name another. */
    account: () => (credentials.isAsked() && (questions || !session?.isReady) ? undefined : account),

    /** For a frame that its party sends anew on each socket, so it is dropped while there is none. */
    write(type: string, payload: object, requestId?: string) {
      if (session?.isReady) connection.send(toJson({ type, requestId, payload }));
    },

    async send<Answer>(type: string, payload: object, options?: SendOptions): Promise<Answer> {
      need();
      try {
        return await outbox.send<Answer>(type, payload, options);
      } catch (error) {
        if (asApiError(error).code !== "UNAUTHORIZED" || !(await refresh())) throw error;
        need();
        return outbox.send<Answer>(type, payload, options);
      }
    },

    add(party: Party) {
      attend(party);
      parties.add(party);
      if (isReady()) party.onOpen();
    },

    remove: (party: Party) => void parties.delete(party),

    /** The application has set a token, or where tokens come from. Resolves once any socket has signed in. */
    async authenticate(): Promise<void> {
      if (status.loss && isRefusal(status.loss)) status.loss = undefined;
      // The refresh step may wait for this, and the sign-in waits for the refresh step.
      const isAwaited = credentials.isRefreshing();
      const taken = takeCredentials();
      if (isAwaited) return void ignorable(taken);
      await taken;
      if (!session?.isReady && status.state !== "idle" && status.state !== "closed") await nextSignIn();
    },

    /** Takes effect at once, so that no later call gets a cached row or goes out as the earlier user. */
    setToken(token: Token) {
      if (token && accountOf(token) === account) return;
      rest();
      noteAccount(token);
    },

    pause() {
      isPaused = true;
      rest();
    },

    resume() {
      isPaused = false;
      dial();
    },

    close() {
      hangUp();
      stopWaking?.();
      outbox.failWaiting(closedError());
      tell((party) => party.close());
      status.enter("closed");
    },
  };
}
