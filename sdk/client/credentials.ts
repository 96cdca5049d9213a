// Where tokens come from, and what a token says of itself.
import type { Token } from "../core/connection.ts";
import { TOKEN_FAILED_MESSAGE } from "../core/errors.ts";
import { FanlightError } from "./errors.ts";

export type TokenGetter = () => Token | Promise<Token>;
export type Credentials = ReturnType<typeof createCredentials>;

async function ask<Answer>(application: () => Answer | Promise<Answer>): Promise<Answer> {
  try {
    return await application();
  } catch (cause) {
    throw new FanlightError("TOKEN_FAILED", `${TOKEN_FAILED_MESSAGE}${cause}`, { cause });
  }
}

export function createCredentials(token: Token | TokenGetter) {
  let refreshing: Promise<unknown> | undefined;
  const credentials = {
    token,
    getter: undefined as TokenGetter | undefined,
    onUnauthorized: undefined as (() => unknown) | undefined,

    isRefreshing: () => !!refreshing,
    isAsked: (): boolean => typeof (credentials.getter ?? credentials.token) === "function",

    current(): Promise<Token> {
      const source = credentials.getter ?? credentials.token;
      return ask(() => (typeof source === "function" ? source() : source));
    },

    /** A token to use instead of `stale`, if there is one. Concurrent calls share the refresh step. */
    async replace(stale: Token): Promise<Token> {
      let next = await credentials.current();
      if ((!next || next === stale) && credentials.onUnauthorized) {
        // A turn later, so that `isRefreshing` holds from its first line.
        refreshing ??= Promise.resolve(credentials.onUnauthorized)
          .then(ask)
          .finally(() => {
            refreshing = undefined;
          });
        await refreshing;
        next = await credentials.current();
      }
      return next === stale ? undefined : next;
    },
  };
  return credentials;
}

/** Unverified, so only for timing and for telling accounts apart. An API key has none. */
function claimsOf(token: string): { uid?: unknown; sub?: unknown; exp?: number; iat?: number } {
  try {
    return Object(JSON.parse(atob(String(token.split(".")[1]).replace(/-/g, "+").replace(/_/g, "/"))));
  } catch {
    return {};
  }
}

/** Empty for a visitor. */
export function accountOf(token: Token): string {
  if (!token) return "";
  const { uid, sub } = claimsOf(token);
  return String(uid ?? sub ?? token);
}

/** A key, or any other text, such as the error page that a token function got. */
export const isOpaque = (token: Token) => !!token && accountOf(token) === token;

/** Only tokens that name their users can be told apart like this. */
export function isAnotherUser(before: Token, after: Token): boolean {
  const account = accountOf(before);
  return !!account && !isOpaque(before) && account !== accountOf(after);
}

/** Whether two tokens differ at most in the claims that are new in every token. */
export function isSameCaller(left: Token, right: Token): boolean {
  if (!left || !right || left === right) return (left || "") === (right || "");
  const lasting = (token: string) => JSON.stringify({ ...claimsOf(token), exp: 0, iat: 0, nbf: 0, jti: 0 });
  return !isOpaque(left) && lasting(left) === lasting(right);
}

/** Of a token that the server has accepted. */
export function tokenLifeMs(token: Token): number {
  const { exp = Infinity, iat = -Infinity } = claimsOf(token ?? "");
  const byOurClock = exp - Date.now() / 1000;
  // If it seems dead then our own clock is wrong: assume a minute.
  return Math.min(byOurClock > 0 ? byOurClock : 60, exp - iat) * 1000;
}
