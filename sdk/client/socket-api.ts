// `client.ws`: the connection's state, and the requests that run once over the socket.
import type { ErrorListener } from "./errors.ts";
import { checkIfMatch } from "./etag.ts";
import { type FilterRules, withFiltersRead } from "./filters.ts";
import { type Row, toJson } from "./frames.ts";
import type { AnyId } from "./ids.ts";
import type { Link } from "./link.ts";
import { refuseFalseNull } from "./query.ts";
import type { AnyRow } from "./schema.ts";
import type { ConnectionState } from "./status.ts";

type Stop = () => void;
type Request<More = unknown> = { path: string } & More;

export interface SocketApi {
  readonly state: ConnectionState;
  /** Names the newest socket. It is this client's key in a roster. */
  readonly clientId: string | undefined;
  onStateChange(listener: (state: ConnectionState) => void): Stop;
  onConnectionLost(listener: ErrorListener): Stop;
  on(event: "connect" | "reconnect" | "disconnect" | "account", listener: () => void): Stop;
  on(event: "error", listener: ErrorListener): Stop;
  /** Hangs up until `resume`. Subscriptions and channels stay, and then catch up. */
  pause(): void;
  resume(): void;
  fetchCollection(query: Request<AnyRow>): Promise<AnyRow[]>;
  fetchOne(query: Request<{ id: AnyId; include?: unknown }>): Promise<AnyRow | undefined>;
  count(query: Request<AnyRow>): Promise<number>;
  save(
    write: Request<{
      values: AnyRow;
      id?: AnyId;
      status?: "new" | "existing";
      upsert?: boolean;
      onConflict?: string[];
      ifMatch?: string;
    }>,
  ): Promise<AnyRow>;
  delete(write: { row: Request<{ id: AnyId }>; ifMatch?: string }): Promise<void>;
  checkUniqueField(path: string, name: string, value: unknown, id?: AnyId): Promise<boolean>;
}

export function createSocketApi(link: Link, filters: FilterRules): SocketApi {
  const { events } = link.status;
  async function ask(type: string, payload: object, field: string) {
    toJson(payload, refuseFalseNull);
    return (await link.send<AnyRow>(type, payload))[field] ?? undefined;
  }
  const read = (type: string, field: string) => async (query: Row) =>
    ask(type, withFiltersRead(filters, query), field);

  return {
    get state() {
      return link.status.state;
    },
    get clientId() {
      return link.ownIds[0];
    },
    onStateChange: events.state.add,
    onConnectionLost: events.lost.add,
    on: (event, listener) => events[event].add(listener as () => void),
    pause: link.pause,
    resume: link.resume,
    fetchCollection: read("FETCH_COLLECTION", "rows"),
    fetchOne: read("FETCH_ONE", "row"),
    count: read("COUNT", "count"),
    save: async (write) =>
      ask("SAVE", { status: write.id === undefined ? "new" : "existing", ...checkIfMatch(write) }, "row"),
    delete: async (write) => void (await ask("DELETE", checkIfMatch(write), "success")),
    checkUniqueField: (path, name, value, id) =>
      ask("CHECK_UNIQUE_FIELD", { path, name, value, id }, "isUnique"),
  };
}
