// fanlight/server: what an application's backend does. It signs tokens and publishes, and holds no socket.
import { FanlightError, REQUEST_MS } from "../client/errors.ts";
import { toJson } from "../client/frames.ts";

export interface Claims {
  /** The user's id. `anonymous`, `service` and `api-key:…` are reserved. */
  sub?: string;
  roles?: string[];
  /** Channel patterns. A token that has either list gets only those, and no table without `data`. */
  subscribe?: string[];
  publish?: string[];
  data?: boolean;
  [claim: string]: unknown;
}

export interface SignOptions {
  /** The server's `auth.secret`. */
  secret: string | undefined;
  /** An hour by default. */
  ttlSeconds?: number;
}

export interface CallOptions {
  baseUrl: string;
  /** The server's `server.control_token`. */
  controlToken: string | undefined;
  /** Calls with the same key and the same messages publish once, so a failed one may be repeated. */
  idempotencyKey?: string;
}

export interface Labels {
  /** `message` by default. */
  event?: string;
  /** The sender that subscribers see. */
  from?: string;
}

export interface PublishOptions extends CallOptions, Labels {}

export interface BatchMessage extends Labels {
  channel: string | string[];
  payload: unknown;
}

export interface Published {
  channel: string;
  epoch: string;
  seq: number;
  /** The number of its subscribers. */
  delivered: number;
}

const SHORTEST_SECRET = 32;
const RESERVED_ID = /^(anonymous$|service$|api-key:)/;
const PUBLISH_CODES: Record<number, string> = {
  400: "BAD_REQUEST",
  403: "FORBIDDEN",
  409: "OUTCOME_UNKNOWN",
  413: "PAYLOAD_TOO_LARGE",
  422: "IDEMPOTENCY_KEY_REUSED",
  503: "CHANNEL_UNAVAILABLE",
};

const utf8 = (text: string) => new TextEncoder().encode(text);

function base64url(bytes: Uint8Array) {
  let text = "";
  for (const byte of bytes) text += String.fromCharCode(byte);
  return btoa(text).replace(/=+$/, "").replace(/\+/g, "-").replace(/\//g, "_");
}

// Importing a key costs more than a signature.
let lastKey: { secret: string; key: Promise<CryptoKey> } | undefined;

function keyOf(secret: string) {
  if (lastKey?.secret !== secret) {
    const key = crypto.subtle.importKey("raw", utf8(secret), { name: "HMAC", hash: "SHA-256" }, false, [
      "sign",
    ]);
    lastKey = { secret, key };
  }
  return lastKey.key;
}

/** An HS256 token. */
export async function signToken(
  claims: Claims,
  { secret = "", ttlSeconds = 3600 }: SignOptions,
): Promise<string> {
  if (utf8(secret).length < SHORTEST_SECRET)
    throw new TypeError(
      `secret must be the server's auth.secret, which has at least ${SHORTEST_SECRET} bytes`,
    );
  if (!(Number.isFinite(ttlSeconds) && ttlSeconds > 0))
    throw new TypeError("ttlSeconds must be a number above 0");
  const user = String(claims.uid ?? claims.sub);
  if (RESERVED_ID.test(user)) throw new TypeError(`the id ${user} is reserved; give the user another`);
  const iat = Math.floor(Date.now() / 1000);
  const parts = [
    { alg: "HS256", typ: "JWT" },
    { iat, exp: iat + Math.ceil(ttlSeconds), ...claims },
  ];
  const signed = parts.map((part) => base64url(utf8(toJson(part)))).join(".");
  const key = await keyOf(secret);
  return `${signed}.${base64url(new Uint8Array(await crypto.subtle.sign("HMAC", key, utf8(signed))))}`;
}

const wireMessage = ({ channel, payload, event, from }: BatchMessage) => ({
  [Array.isArray(channel) ? "channels" : "channel"]: channel,
  event,
  from,
  data: payload ?? null,
});

async function post(
  body: object,
  { baseUrl, controlToken, idempotencyKey }: CallOptions,
): Promise<Published[]> {
  const request = {
    method: "POST",
    headers: {
      "Content-Type": "application/json",
      ...(controlToken && { Authorization: `Bearer ${controlToken}` }),
      ...(idempotencyKey !== undefined && { "Idempotency-Key": idempotencyKey }),
    },
    body: toJson(body),
    signal: AbortSignal.timeout(REQUEST_MS),
  };
  const [{ ok, status }, text] = await fetch(`${baseUrl.replace(/\/+$/, "")}/api/publish`, request)
    .then(async (response) => [response, await response.text()] as const)
    .catch((cause) => {
      const code = request.signal.aborted ? "REQUEST_TIMEOUT" : "NETWORK_ERROR";
      throw new FanlightError(code, `no answer from ${baseUrl}: ${cause}`, { cause });
    });
  if (ok) return JSON.parse(text).results;
  const details: { results: { error?: string }[] } | undefined = text.startsWith('{"results":')
    ? JSON.parse(text)
    : undefined;
  const message = details?.results.find(({ error }) => error)?.error ?? text.trim();
  throw new FanlightError(PUBLISH_CODES[status] ?? "HTTP_ERROR", message, { status, details });
}

export async function publish(
  channel: string,
  payload: unknown,
  options: PublishOptions,
): Promise<Published> {
  const [result] = await post(wireMessage({ ...options, channel, payload }), options);
  return result as Published;
}

/** One result for each channel of each message. If only some fail, the error's `details.results` says which. */
export async function publishBatch(messages: BatchMessage[], options: CallOptions): Promise<Published[]> {
  return post({ messages: messages.map(wireMessage) }, options);
}
