import {
  CLOSED_MESSAGE,
  callListener,
  LOST_ANSWER_MESSAGE,
  TIMEOUT_MESSAGE,
  USER_CHANGED_MESSAGE,
} from "../core/errors.ts";

/** Every failure that the client reports. `code` is stable; only a write or a REST read has a `status`. */
export class FanlightError extends Error {
  override name = "FanlightError";
  declare code: string;
  declare status?: number;
  declare details?: Record<string, unknown>;
  declare cause?: unknown;

  constructor(code: string, message: string, more?: Pick<FanlightError, "status" | "details" | "cause">) {
    super(message);
    Object.assign(this, { code }, more);
  }
}

export type ErrorListener = (error: FanlightError) => void;

export interface WireError {
  code?: string;
  message: string;
  details?: Record<string, unknown>;
  status?: number;
}

/** The one error that the server sends as a bare string is an unknown collection. */
export const fromWire = (error: WireError | string, status?: number) =>
  typeof error === "string"
    ? new FanlightError("NOT_FOUND", error)
    : new FanlightError(error.code ?? "INTERNAL_ERROR", error.message, {
        details: error.details,
        status: status ?? error.status,
      });

export const closedError = () => new FanlightError("CLIENT_CLOSED", CLOSED_MESSAGE);

export const accountError = () => new FanlightError("ACCOUNT_CHANGED", USER_CHANGED_MESSAGE);

export const lostAnswerError = () =>
  new FanlightError("CONNECTION_LOST", `${LOST_ANSWER_MESSAGE}; the request may have run`);

export const REQUEST_MS = 30_000;
export const timeoutError = () => new FanlightError("REQUEST_TIMEOUT", TIMEOUT_MESSAGE);

/** An error that nobody listens for is logged. */
export function report(listener: ErrorListener | undefined, error: FanlightError): void {
  callListener(listener ?? console.warn, error);
}

/** For a promise whose failure is also reported, so that the caller is free to ignore it. */
export function ignorable<Value>(promise: Promise<Value>, onFailure: ErrorListener = () => {}) {
  promise.catch(onFailure);
  return promise;
}
