export type { Socket, SocketClass } from "./core/connection.ts";
export type { ClientError } from "./core/errors.ts";
export { RealWeb, type RealWebEvents, type RealWebOptions } from "./realweb/client.ts";
export type {
  MessageHandler,
  MessageInfo,
  Position,
  SubscribeOptions,
  Subscription,
} from "./realweb/subscriptions.ts";
export type { QueryBuilder } from "./rebase/builder.ts";
export type { Channel, ChannelOptions, History, PresenceDiff, Roster } from "./rebase/channel.ts";
export {
  type Client,
  type ClientOptions,
  createClient,
  createRebaseClient,
  type RebaseClient,
} from "./rebase/client.ts";
export type { Collection } from "./rebase/collection.ts";
export type { Broadcast, From } from "./rebase/cursor.ts";
export { RebaseApiError, RebaseApiError as FanlightError } from "./rebase/errors.ts";
export { etagOf } from "./rebase/etag.ts";
export { compositeId } from "./rebase/ids.ts";
export { and, cond, not, or } from "./rebase/query.ts";
export type { Changes } from "./rebase/rows.ts";
export type { CompositeId, Id, Json, Meta, Page, Params, RowId, Selected, Where } from "./rebase/schema.ts";
export type { ConnectionState } from "./rebase/status.ts";
export type { WriteOptions } from "./rebase/writes.ts";
