// A row's id as the text that a path or a frame holds.
import { FanlightError } from "./errors.ts";
import { toJson } from "./frames.ts";
import { isPlainObject, refuseFalseNull } from "./query.ts";
import type { CompositeId, Id } from "./schema.ts";

export type AnyId = Id | CompositeId;

export const isComposite = (id: unknown): id is CompositeId => Array.isArray(id) || isPlainObject(id);

/** The text of a composite id, for use in a nested path such as `shelves/${compositeId([room, 2])}/boxes`. */
export function compositeId(parts: CompositeId): string {
  const values = Object.values(parts);
  // A key of one column takes any text as its value, and so would take this one.
  if (values.length < 2 || values.some((part) => part == null))
    throw new FanlightError("BAD_REQUEST", "a composite id needs two or more parts, and a value for each");
  // Both occur only inside JSON's strings. Three colons would join parts, and a slash would end the id.
  return toJson(parts, refuseFalseNull).replace(/::/g, ":\\u003a").replace(/\//g, "\\u002f");
}

export function idText(id: AnyId): string {
  if (id == null) throw new FanlightError("BAD_REQUEST", `${id} cannot be used as an id`);
  return isComposite(id) ? compositeId(id) : String(id);
}

export function rowPath(path: string, id: AnyId): string {
  const text = idText(id);
  // A URL cannot name these: they would lead to the collection, or above it.
  if (/^\.{0,2}$/.test(text)) throw new FanlightError("BAD_REQUEST", `"${text}" cannot be used as an id`);
  const isRoute = /^(count|query|aggregate|bulk)$/.test(text);
  return `${path}/${isRoute ? `%${text.charCodeAt(0).toString(16)}${text.slice(1)}` : encodeURIComponent(text)}`;
}
