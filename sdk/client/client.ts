// createClient and createRebaseClient: they put REST, live queries and channels together over one source of tokens.
import type { SocketClass, Token } from "../core/connection.ts";
import { type Channel, type ChannelOptions, createChannel } from "./channel.ts";
import { type Collection, createCollection } from "./collection.ts";
import { createCredentials, type TokenGetter } from "./credentials.ts";
import { FanlightError, ignorable } from "./errors.ts";
import { type FilterRules, plainFilters, rebaseFilters } from "./filters.ts";
import { createHttp } from "./http.ts";
import { createLink } from "./link.ts";
import type { AnyRow, LooseTable, ShortForms, Table } from "./schema.ts";
import { createSocketApi, type SocketApi } from "./socket-api.ts";
import { createResultSteps } from "./steps.ts";
import { createSubscriptions } from "./subscriptions.ts";
import { type Batch, createBatch, createCall, type Rpc } from "./transactions.ts";
import { createWriteQueue } from "./write-queue.ts";

export interface ClientOptions {
  /** The server's address. In a browser it may be relative, and is the page's origin by default. */
  baseUrl?: string;
  websocketUrl?: string;
  /** A function is called for each connection, write and REST call, and again before a token ends. */
  token?: Token | TokenGetter;
  impersonate?: string;
  /** With `false` there is no socket. `affinity` goes into the socket's URL, for a load balancer. */
  realtime?: boolean | { affinity?: string };
  /** Needed where there is no global WebSocket. */
  WebSocket?: SocketClass;
}

/** An underscore stays unless a letter follows it, since nothing else would lead back to the name. */
type Camel<Name> = Name extends `${infer Head}_${infer Tail}`
  ? Tail extends Capitalize<Tail>
    ? `${Head}_${Camel<Tail>}`
    : `${Head}${Capitalize<Camel<Tail>>}`
  : Name;
type CollectionOf<Entry, Forms> = Entry extends Table ? Collection<Entry & Forms> : never;

export type Data<Database, Forms = unknown> = {
  [Name in keyof Database & string as Name extends "_rpc"
    ? never
    : Name extends Lowercase<Name>
      ? Name | Camel<Name>
      : string extends Name
        ? Name
        : never]: CollectionOf<Database[Name], Forms>;
} & {
  collection<Name extends keyof Database & string>(name: Name): CollectionOf<Database[Name], Forms>;
  /** A nested path such as `teams/1/tasks`, or any name if there are no generated types. */
  collection<Row extends object = AnyRow>(
    path: string extends keyof Database ? string : `${string}/${string}`,
  ): Collection<LooseTable<Row> & Forms>;
};

export interface Client<Database = Record<string, LooseTable>, Forms = unknown> {
  readonly data: Data<Database, Forms>;
  readonly realtime: { channel(name: string, options?: ChannelOptions): Channel };
  readonly ws: SocketApi;
  /** Writes to any collections in one transaction. */
  batch: Batch<Database>;
  /** The functions that the server's config names. */
  readonly rpc: Rpc<Database>;
  /** Resolves once the live results hold the transaction with that `pg_current_xact_id()`, or with false after a second. */
  waitForTransaction(id: string | number | bigint): Promise<boolean>;
  /** Nothing, or null, signs out. Resolves once any socket has signed in; later calls wait for that by themselves. */
  setToken(token?: Token): Promise<void>;
  /** It is asked in the place of the `token` option and of `setToken`. */
  setAuthTokenGetter(getter: TokenGetter | undefined): Promise<void>;
  /** Runs when a token is refused or about to end, and no newer one is at hand. It should provide one. */
  setOnUnauthorized(refresh: (() => unknown) | undefined): void;
  /** Final. Leaves no socket, request or timer behind. */
  close(): void;
}

export type RebaseClient<Database = Record<string, LooseTable>> = Client<Database, ShortForms>;

const CAPABILITIES = "heartbeat,ping,channel_seq,delta,resume,steps";

const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function remembering<Value>(create: (name: string) => Value) {
  const known = new Map<string, Value>();
  return (name: string) => known.get(name) ?? (known.set(name, create(name)).get(name) as Value);
}

/** An object that has every name, except those that would make it pass for a promise or for JSON. */
const byName = (own: object, find: (name: string) => unknown) =>
  new Proxy(own, {
    get: (_, name) =>
      typeof name === "string" && !Object.keys(own).includes(name) && name !== "then" && name !== "toJSON"
        ? find(name)
        : own[name as never],
  });

/** It touches nothing until it is used, so it can be created in a module that a server renders too. */
export function createClient<Database = Record<string, LooseTable>>(
  options: ClientOptions & { realtime: false },
): Omit<Client<Database>, "ws"> & { ws: undefined };
export function createClient<Database = Record<string, LooseTable>>(
  options?: ClientOptions,
): Client<Database>;
export function createClient(options?: ClientOptions): unknown {
  return assembleClient(plainFilters, false, options);
}

/**
 * The same client, with filters as Rebase reads them: `"gt.5"` is a comparison, and a bare list is `in`.
 * As in Rebase, only its first connection is a `connect` event.
 */
export function createRebaseClient<Database = Record<string, LooseTable>>(
  options: ClientOptions & { realtime: false },
): Omit<RebaseClient<Database>, "ws"> & { ws: undefined };
export function createRebaseClient<Database = Record<string, LooseTable>>(
  options?: ClientOptions,
): RebaseClient<Database>;
export function createRebaseClient(options?: ClientOptions): unknown {
  return assembleClient(rebaseFilters, true, options);
}

function assembleClient(filters: FilterRules, connectsOnce: boolean, options: ClientOptions = {}) {
  const { realtime = true, impersonate } = options;
  // Sent as no impersonation at all, it would act with the caller's own, greater rights.
  if (impersonate !== undefined && !impersonate)
    throw new TypeError("impersonate must be a user's id, or left out");
  const baseUrl = (options.baseUrl ?? "").replace(/\/+$/, "");
  const credentials = createCredentials(options.token);
  const http = createHttp(baseUrl, credentials, impersonate);

  function socketUrl() {
    const address = options.websocketUrl ?? `${baseUrl}/`;
    if (!globalThis.location && !/^(http|ws)s?:\/\//.test(address))
      throw new TypeError("outside a browser, baseUrl must be an http:// or https:// URL");
    const url = new URL(address, globalThis.location?.href);
    url.searchParams.set("rebase_caps", CAPABILITIES);
    const { affinity } = realtime as { affinity?: string };
    if (affinity) url.searchParams.set("affinity", affinity);
    return url.href.replace(/^http/, "ws");
  }

  const link = createLink(
    () => {
      const Socket = options.WebSocket ?? globalThis.WebSocket;
      if (!Socket) throw new TypeError("there is no global WebSocket: pass the WebSocket option");
      const url = socketUrl();
      return () => new Socket(url);
    },
    credentials,
    connectsOnce,
    impersonate,
  );
  const steps = createResultSteps(link);
  const writes = createWriteQueue(link, http, credentials, steps);
  const live = {
    subscribe: createSubscriptions(link, steps),
    onAccountChange: link.status.events.account.add,
  };

  function ifRealtime<Part>(part: Part): Part {
    if (!realtime)
      throw new FanlightError("REALTIME_DISABLED", "the client was created with realtime: false");
    return part;
  }

  const collection = remembering((path) =>
    createCollection(path, http, writes.send, credentials, () => ifRealtime(live), !!realtime, filters),
  );
  const channel = remembering((name) => createChannel(link, name));

  return {
    data: byName({ collection }, (name) => collection(snakeCase(name))),
    batch: createBatch(writes.send),
    rpc: byName({}, (name) => createCall(writes.send, name)),
    waitForTransaction: steps.waitForTransaction,
    realtime: { channel: (name: string, options?: ChannelOptions) => ifRealtime(channel)(name)(options) },
    ws: realtime ? createSocketApi(link, filters) : undefined,
    setToken(token: Token) {
      // A visitor has nothing to sign out of, and keeps the socket.
      if (!token && !credentials.token && !credentials.getter) return Promise.resolve();
      credentials.token = token;
      if (!credentials.getter || !token) link.setToken(token);
      return token ? ignorable(link.authenticate()) : Promise.resolve();
    },
    setAuthTokenGetter(getter?: TokenGetter) {
      credentials.getter = getter;
      return ignorable(link.authenticate());
    },
    setOnUnauthorized(refresh?: () => unknown) {
      credentials.onUnauthorized = refresh;
    },
    close() {
      steps.close();
      writes.close();
      link.close();
      http.close();
    },
  };
}
