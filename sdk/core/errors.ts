/** Every failure that a client reports. `code` is stable; the message is for people. */
export interface ClientError extends Error {
  code: string;
  /** The channel concerned, when a subscription was refused. */
  ch?: string;
  cause?: unknown;
}

// What both clients say, each under its own codes.
export const CLOSED_MESSAGE = "the client has been closed";
export const USER_CHANGED_MESSAGE = "the user changed before this was sent";
export const TIMEOUT_MESSAGE = "no answer came in time";
export const LOST_ANSWER_MESSAGE = "the connection ended before the answer";
export const TOKEN_FAILED_MESSAGE = "the token function failed: ";

export const failure = (
  code: string,
  message = code,
  details?: Pick<ClientError, "ch" | "cause">,
): ClientError => Object.assign(new Error(message), { code }, details);

/** Runs the application's code. What it throws is logged, and stops neither the client nor other listeners. */
export function callListener<Values extends unknown[]>(
  listener: ((...values: Values) => void) | undefined,
  ...values: Values
): void {
  try {
    listener?.(...values);
  } catch (error) {
    console.error(error);
  }
}
