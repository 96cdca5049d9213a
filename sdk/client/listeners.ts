import { callListener } from "../core/errors.ts";

/** A function may be added twice, and any may be added or removed while they are being called. */
export function createListeners<Values extends unknown[]>() {
  const entries = new Set<{ listener: (...values: Values) => void }>();
  return {
    /** Returns the function that removes it. */
    add(listener: (...values: Values) => void): () => void {
      const entry = { listener };
      entries.add(entry);
      return () => void entries.delete(entry);
    },
    /** Tells whether anyone listened. */
    emit(...values: Values): boolean {
      const present = [...entries];
      for (const entry of present) if (entries.has(entry)) callListener(entry.listener, ...values);
      return present.length > 0;
    },
    isEmpty: () => !entries.size,
    clear: () => entries.clear(),
  };
}
