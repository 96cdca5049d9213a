// Calls under /api/data. Each runs at most once: it is repeated only if its token was refused.
import type { Token } from "../core/connection.ts";
import { createTimer } from "../core/timer.ts";
import { type Credentials, isAnotherUser } from "./credentials.ts";
import { accountError, closedError, FanlightError, fromWire, REQUEST_MS, timeoutError } from "./errors.ts";
import { withEtag } from "./etag.ts";
import { toJson } from "./frames.ts";
import { refuseFalseNull } from "./query.ts";

export type Http = ReturnType<typeof createHttp>;
type HeaderValues = Record<string, string | undefined | null | false>;

function readAnswer(response: Response, text: string) {
  const { ok, status, headers } = response;
  let body: { error?: { message: string } } | undefined;
  try {
    body = text ? JSON.parse(text) : undefined;
    if (ok) return withEtag(body, headers.get("ETag"));
  } catch {
    // A proxy's page, or a refusal in plain text.
  }
  if (body?.error?.message) throw fromWire(body.error, status);
  throw new FanlightError(
    status === 413 ? "PAYLOAD_TOO_LARGE" : "HTTP_ERROR",
    `HTTP ${status}: ${text.slice(0, 200)}`,
    { status },
  );
}

export function createHttp(baseUrl: string, credentials: Credentials, impersonate?: string) {
  const running = new Set<(error: FanlightError) => void>();
  let isClosed = false;

  async function exchange(path: string, init: RequestInit, extra: HeaderValues, caller?: { token: Token }) {
    async function send(token: Token) {
      const headers = Object.entries({
        "Content-Type": init.body && "application/json",
        Authorization: token && `Bearer ${token}`,
        "x-rebase-impersonate": impersonate && String.fromCharCode(...new TextEncoder().encode(impersonate)),
        ...extra,
      }).filter((header): header is [string, string] => !!header[1]);
      try {
        const response = await fetch(`${baseUrl}/api/data/${path}`, { ...init, headers });
        return [response, await response.text()] as const;
      } catch (cause) {
        throw new FanlightError("NETWORK_ERROR", `no answer from ${baseUrl}: ${cause}`, { cause });
      }
    }
    const token = caller ? caller.token : await credentials.current();
    const answer = await send(token);
    const fresh = answer[0].status === 401 && (await credentials.replace(token));
    if (fresh && isAnotherUser(token, fresh)) throw accountError();
    return readAnswer(...(fresh ? await send(fresh) : answer));
  }

  /** With a `caller`, its token is tried first. */
  const send = <Answer>(
    method: string,
    path: string,
    body?: string,
    headers: HeaderValues = {},
    caller?: { token: Token },
  ) =>
    new Promise<Answer>((resolve, reject) => {
      if (isClosed) throw closedError();
      const aborter = new AbortController();
      const deadline = createTimer();
      function finish() {
        deadline.stop();
        running.delete(cancel);
      }
      function cancel(error: FanlightError) {
        finish();
        reject(error);
        aborter.abort();
      }
      running.add(cancel);
      deadline.start(REQUEST_MS, () => cancel(timeoutError()));
      exchange(path, { method, body, signal: aborter.signal }, headers, caller)
        .then(resolve as (answer: unknown) => void, reject)
        .finally(finish);
    });

  return {
    send,
    call: async <Answer>(method: string, path: string, body?: unknown) =>
      send<Answer>(method, path, toJson(body, refuseFalseNull)),

    close() {
      isClosed = true;
      for (const cancel of running) cancel(closedError());
    },
  };
}
