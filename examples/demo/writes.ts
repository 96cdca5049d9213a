// How the board writes: each change shows at once, keeps its place through an outage, and happens once.
import type { FanlightError } from "fanlight";
import { warnUntilDone } from "./guards.ts";

export type Write = (options: {
  optimistic: true;
  keepTrying: true;
  idempotencyKey: string;
}) => Promise<unknown>;

export interface Refusal {
  error: FanlightError;
  /** What the user had typed, if that is nowhere else on the screen. */
  text?: string;
}

/** Shows the user a refusal. With undefined it clears the last one. */
export type OnRefusal = (refusal: Refusal | undefined) => void;

/**
 * Without `keepTrying` the SDK would fail the write after 30 s, and a second call would go behind later writes.
 * The idempotency key makes its repeats safe for a day.
 */
export function save(write: Write) {
  const idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return warnUntilDone(write({ optimistic: true, keepTrying: true, idempotencyKey }));
}
