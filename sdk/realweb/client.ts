import { type Closing, createConnection, type SocketClass, type Token } from "../core/connection.ts";
import {
  CLOSED_MESSAGE,
  type ClientError,
  callListener,
  failure,
  TOKEN_FAILED_MESSAGE,
  USER_CHANGED_MESSAGE,
} from "../core/errors.ts";
import type { Expiry, KickedFrame, ServerFrame, WelcomeFrame } from "./frames.ts";
import { createRequests } from "./requests.ts";
import {
  createSubscriptions,
  type MessageHandler,
  type SubscribeOptions,
  type Subscription,
} from "./subscriptions.ts";

export interface RealWebOptions {
  /** A function is called before each connect, and again before each token ends. */
  token?: Token | (() => Token | Promise<Token>);
  /** Needed where there is no global WebSocket. */
  WebSocket?: SocketClass;
  autoConnect?: boolean;
}

export interface RealWebEvents {
  state: "connecting" | "open" | "closed";
  open: WelcomeFrame;
  close: Closing;
  kicked: KickedFrame;
  error: ClientError;
}

type Listener<Name extends keyof RealWebEvents> = (event: RealWebEvents[Name]) => void;

const TOKEN_REFUSED = 4003;
const FLOODED = 4008;
const CLOSED_BY_US = "client_closed";

function socketUrl(url: string): string {
  const absolute = /^\w+:/.test(url) || !globalThis.location ? url : new URL(url, location.href).href;
  if (!/^(ws|http)s?:\/\//.test(absolute)) throw new TypeError(`not a ws:// or wss:// URL: ${url}`);
  return absolute.replace(/^http/, "ws");
}

function tokenLifeMs({ exp, now }: Expiry): number {
  const seconds = (exp ?? Infinity) - (now ?? Date.now() / 1000);
  // No server accepts a token so long dead, so our own clock must be wrong: assume a minute.
  return (seconds < -30 ? 60 : seconds) * 1000;
}

/** A client of the `realweb.v1` protocol. It reconnects and resumes its channels until it is closed. */
export class RealWeb {
  readonly url: string;
  readonly options: RealWebOptions;
  uid: string | null = null;
  state: "idle" | RealWebEvents["state"] = "idle";

  private readonly listeners: { [Name in keyof RealWebEvents]?: Set<Listener<Name>> } = {};
  private readonly connection: ReturnType<typeof createConnection>;
  private readonly requests = createRequests((text) => this.connection.send(text));
  private readonly subscriptions = createSubscriptions(this.requests, (error) => this.emit("error", error));

  constructor(url = "/realweb", options: RealWebOptions = {}) {
    const Socket = options.WebSocket ?? globalThis.WebSocket;
    if (!Socket) throw new TypeError("there is no global WebSocket: pass the WebSocket option");
    this.url = socketUrl(url);
    this.options = options;

    const { requests, subscriptions } = this;
    const send = (frame: object) => this.connection.send(JSON.stringify(frame));
    let hasOpened = false;
    let tokenFailures = 0; // since it was last open

    // The token function gets a second chance. After that, what waits for a connection is told.
    const onError = (error: ClientError, isRefusal?: boolean) => {
      // Once the server has been reached, a function that throws most likely means an outage, which calls may outlast.
      if ((isRefusal || !hasOpened) && tokenFailures++) {
        requests.failWaiting(error);
        subscriptions.failWaiting(error);
      }
      this.emit("error", error);
    };

    const receive = (frame: ServerFrame) => {
      if (frame.t === "msg") {
        subscriptions.onMessage(frame);
      } else if (frame.t === "ok" || frame.t === "err") {
        requests.onReply(frame);
      } else if (frame.t === "kicked") {
        subscriptions.onKicked(frame.ch);
        this.emit("kicked", frame);
      } else if (frame.t === "welcome") {
        if (this.uid !== null && this.uid !== frame.uid)
          requests.failWaiting(failure("closed", USER_CHANGED_MESSAGE));
        this.uid = frame.uid;
        hasOpened = true;
        tokenFailures = 0;
        this.connection.established(
          frame.heartbeat * 1000,
          typeof options.token === "function" ? tokenLifeMs(frame) : undefined,
        );
        subscriptions.setOnline(true);
        requests.onOpen(frame.max_message, frame.rate);
        this.enter("open");
        if (this.state === "open") this.emit("open", frame);
      }
    };

    this.connection = createConnection({
      async token() {
        try {
          return await (typeof options.token === "function" ? options.token() : options.token);
        } catch (cause) {
          throw failure("token_failed", `${TOKEN_FAILED_MESSAGE}${cause}`, { cause });
        }
      },
      createSocket: () => new Socket(this.url, "realweb.v1"),
      // As text, so that anything else is refused as a bad token.
      greet: (token) => send({ t: "hello", v: 1, token: token && `${token}` }),
      // No request has this id, so a refused ping is mistaken for none of them.
      ping: () => send({ t: "ping", id: 0 }),
      authenticate: (token) =>
        new Promise<Expiry>((resolve, reject) =>
          requests.control({ t: "auth", token }, resolve, reject),
        ).then(tokenLifeMs),
      onText: (text) => receive(JSON.parse(text)),
      onDown: (closing) => {
        requests.onDown(closing.code === FLOODED);
        subscriptions.setOnline(false);
        this.enter(closing.reason === CLOSED_BY_US ? "closed" : "connecting");
        this.emit("close", closing);
        if (closing.code === TOKEN_REFUSED) onError(failure(closing.reason), true);
      },
      onError,
    });
    if (options.autoConnect !== false) this.connect();
  }

  connect(): void {
    this.connection.connect();
    if (this.state !== "open") this.enter("connecting");
  }

  /** Stops, and fails the pending calls. Subscriptions keep their positions for a later `connect()`. */
  close(): void {
    this.requests.failWaiting(failure("closed", CLOSED_MESSAGE));
    if (!this.connection.close(1000, CLOSED_BY_US)) this.enter("closed");
  }

  on<Name extends keyof RealWebEvents>(name: Name, listener: Listener<Name>): this {
    const listeners: { [Key in Name]?: Set<Listener<Key>> } = this.listeners;
    listeners[name] = (listeners[name] ?? new Set<Listener<Name>>()).add(listener);
    return this;
  }

  off<Name extends keyof RealWebEvents>(name: Name, listener: Listener<Name>): this {
    this.listeners[name]?.delete(listener);
    return this;
  }

  /** `handler` gets each message once and in order, or `onReset` says that some are gone. */
  subscribe<Data = unknown>(
    ch: string,
    handler: MessageHandler<Data>,
    options?: SubscribeOptions,
  ): Subscription {
    return this.subscriptions.subscribe(ch, handler as MessageHandler, options);
  }

  async publish(ch: string, data: unknown): Promise<{ seq: number }> {
    const { seq } = await this.requests.call<{ seq: number }>({ t: "pub", ch, data });
    return { seq };
  }

  async presence(ch: string): Promise<{ count: number; users: string[] }> {
    const { count, users = [] } = await this.requests.call<{ count: number; users?: string[] }>({
      t: "presence",
      ch,
    });
    return { count, users };
  }

  private enter(state: RealWebEvents["state"]): void {
    if (state === this.state) return;
    this.state = state;
    this.emit("state", state);
  }

  private emit<Name extends keyof RealWebEvents>(name: Name, event: RealWebEvents[Name]): void {
    const listeners = [...(this.listeners[name] ?? [])];
    if (name === "error" && !listeners.length) console.error(event);
    for (const listener of listeners) callListener(listener, event);
  }
}
