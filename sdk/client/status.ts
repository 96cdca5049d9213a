// The connection as an application sees it: its state, its events, and the report of an outage.
import { createTimer } from "../core/timer.ts";
import { FanlightError } from "./errors.ts";
import { createListeners } from "./listeners.ts";

export type ConnectionState =
  "idle" | "connecting" | "connected" | "reconnecting" | "disconnected" | "closed";

const OUTAGE_MS = 14_000;

/** With `connectsOnce`, only the first connection is a `connect` event, as in Rebase's SDK. */
export function createStatus(onLost: (error: FanlightError) => void, connectsOnce: boolean) {
  const outage = createTimer();
  const events = {
    state: createListeners<[ConnectionState]>(),
    connect: createListeners<[]>(),
    reconnect: createListeners<[]>(),
    disconnect: createListeners<[]>(),
    error: createListeners<[FanlightError]>(),
    lost: createListeners<[FanlightError]>(),
    /** The user has signed out, or is another one now. */
    account: createListeners<[]>(),
  };
  let hasConnected = false;
  let refusal: FanlightError | undefined;

  const status = {
    events,
    state: "idle" as ConnectionState,
    /** While the state is `disconnected`: `CONNECTION_LOST`, or the refusal of the token. */
    loss: undefined as FanlightError | undefined,

    enter(state: ConnectionState) {
      const before = status.state;
      if (state === before || before === "closed") return;
      status.state = state;
      if (state !== "disconnected") status.loss = undefined;
      if (state === "reconnecting") outage.start(OUTAGE_MS, status.reportLoss);
      else outage.stop();
      events.state.emit(state);
      if (before === "connected") events.disconnect.emit();
      if (status.state !== "connected" || state !== "connected") return;
      const isAgain = hasConnected;
      hasConnected = true;
      if (!isAgain || !connectsOnce) events.connect.emit();
      if (isAgain) events.reconnect.emit();
    },

    /** An attempt has ended. With an `error`, the server was reached and refused the token. */
    onDown(error?: FanlightError) {
      refusal = error;
      if (status.state === "disconnected") status.reportLoss();
      else status.enter("reconnecting");
    },

    /** Once in each outage, and again whenever its cause changes. */
    reportLoss(details?: { reason: string }) {
      if (status.state !== "reconnecting" && status.state !== "disconnected") return;
      const error =
        refusal ??
        new FanlightError("CONNECTION_LOST", "the server cannot be reached; still trying", { details });
      if (error.code === status.loss?.code) return;
      status.loss = error;
      status.enter("disconnected");
      onLost(error);
      if (!refusal) events.lost.emit(error);
    },
  };
  return status;
}

/** Calls `action` when the browser gains or loses its network, or the tab is shown. Returns how to stop. */
export function onWake(action: () => void): () => void {
  const page = globalThis.document as Document | undefined;
  const listening = new AbortController();
  const options = { signal: listening.signal };
  globalThis.addEventListener?.("online", action, options);
  globalThis.addEventListener?.("offline", action, options);
  page?.addEventListener("visibilitychange", () => page.hidden || action(), options);
  return () => listening.abort();
}
