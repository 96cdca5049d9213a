import { FanlightError } from "./errors.ts";

// A registered symbol, so that the ES module and the CommonJS copy of the package agree.
const ETAG = /* @__PURE__ */ Symbol.for("fanlight.etag");

/** The version of a row from `findById`, `get`, `update` or `listenById`. List rows and copies have none. */
export const etagOf = (row: object | null | undefined): string | undefined =>
  (row as { [ETAG]?: string } | undefined)?.[ETAG];

export const withEtag = <Row>(row: Row, value: string | null | undefined): Row =>
  row && value ? Object.defineProperty(row, ETAG, { value }) : row;

/** `{ifMatch: etagOf(row)}` for a row that has none must not become a write with no condition. */
export function checkIfMatch<Options extends { ifMatch?: string }>(options: Options): Options {
  if (!("ifMatch" in options) || options.ifMatch) return options;
  throw new FanlightError("BAD_REQUEST", "ifMatch holds no ETag; list rows and copies have none, so use get");
}
