// Whether and where a row belongs in a list, as far as that is plain without the database. Undefined means
// that only the database can tell.
import type { KeyFields, Row } from "./frames.ts";

type Verdict = boolean | undefined;
type TextOrder = (left: string, right: string) => number;
type SortKey = [field: string, direction?: string, nulls?: string];

const TIME = /^\d{4}-\d\d-\d\d(T.*(Z|[+-]\d\d:\d\d))?$/;

/** Which of these a column's collation resembles shows in the order of the rows that the server sent. */
const TEXT_ORDERS: TextOrder[] = [
  (left, right) => (left < right ? -1 : 1),
  (left, right) => left.localeCompare(right),
];

const all = (verdicts: Verdict[]) =>
  !verdicts.includes(false) && (!verdicts.includes(undefined) || undefined);
const negated = (verdict: Verdict) => (verdict === undefined ? verdict : !verdict);
const any = (verdicts: Verdict[]) => negated(all(verdicts.map(negated)));

/** NaN if the order is not plain. */
function compare(left: unknown, right: unknown, texts?: TextOrder): number {
  if (typeof left === "object" || typeof right === "object") return Number.NaN;
  if (left === right) return 0;
  if (typeof left !== "string" || typeof right !== "string") return Number(left) - Number(right);
  if (TIME.test(left) && TIME.test(right)) return Date.parse(left) - Date.parse(right);
  return texts ? texts(left, right) : Number.NaN;
}

function equals(left: unknown, right: unknown): Verdict {
  if (left === null || right === null) return left === right;
  const order = compare(left, right);
  if (!Number.isNaN(order)) return !order;
  // A uuid or a citext may be equal in another case.
  const differs =
    typeof left === "string" && typeof right === "string" && left.toLowerCase() !== right.toLowerCase();
  return differs ? false : undefined;
}

function test(held: unknown, operator: string, value: unknown): Verdict {
  const isAmong = (list: unknown, item: unknown) =>
    Array.isArray(list) ? any(list.map((each) => equals(each, item))) : undefined;
  if (held === undefined) return undefined;
  if (operator === "is-null" || operator === "is-not-null")
    return (held === null) === (operator === "is-null");
  if (operator === "==") return equals(held, value);
  if (operator === "in") return isAmong(value, held);
  if (held === null) return false;
  if (operator === "!=") return negated(equals(held, value));
  if (operator === "not-in") return negated(isAmong(value, held));
  if (operator === "array-contains") return isAmong(held, value);
  const order = compare(held, value);
  if (Number.isNaN(order) || !/^[<>]=?$/.test(operator)) return undefined;
  return order ? order < 0 === operator.includes("<") : operator.includes("=");
}

function fitsCondition(held: unknown, condition: unknown): Verdict {
  // With createRebaseClient, text such as "gt.5" is a comparison.
  if (!Array.isArray(condition))
    return /^\w+\./.test(String(condition)) ? undefined : test(held, "==", condition);
  const tests = (Array.isArray(condition[0]) ? condition : [condition]) as [string, unknown][];
  return all(tests.map(([operator, value]) => test(held, operator, value)));
}

function fitsGroup(row: Row, group: Row): Verdict {
  if (!Array.isArray(group.conditions))
    return test(row[group.column as string], group.operator as string, group.value);
  const verdicts = group.conditions.map((each) => fitsGroup(row, each));
  if (group.type !== "not") return group.type === "or" ? any(verdicts) : all(verdicts);
  // In SQL a comparison with NULL is not false, so neither is its negation true.
  return all(verdicts) ? false : undefined;
}

/** `query` is a live query as it is sent. */
export const fitsFilters = (row: Row, query: Row): Verdict =>
  all([
    ...Object.entries(query.filter ?? {}).map(([field, condition]) => fitsCondition(row[field], condition)),
    query.logical ? fitsGroup(row, query.logical as Row) : true,
    query.searchString || query.distinct ? undefined : true,
  ]);

function sortKeys(orderBy: unknown): SortKey[] {
  if (typeof orderBy === "string") return [orderBy.split(":") as SortKey];
  if (!Array.isArray(orderBy)) return [];
  if (typeof orderBy[0] === "string") return [orderBy as SortKey];
  return orderBy.map((key) =>
    Array.isArray(key) ? (key as SortKey) : [key.field, key.direction, key.nulls],
  );
}

/**
 * The index before which the row belongs. A field that a new row lacks counts as greater than any value,
 * which suits a serial key and a time that defaults to now.
 */
export function placeAmong(rows: Row[], row: Row, query: Row, keyFields: KeyFields): number | undefined {
  const keys = [
    ...sortKeys(query.orderBy),
    ...keyFields.map(({ fieldName }): SortKey => [fieldName, "desc"]),
  ];
  // The list may be sorted by a field that its rows do not show.
  if (query.fields && keys.some(([field]) => rows.some((each) => !(field in each)))) return undefined;
  const orderBy = (texts: TextOrder) => (left: Row, right: Row) => {
    for (const [field, direction, nulls] of keys) {
      const [one, other] = [left[field], right[field]];
      const sign = direction === "desc" ? -1 : 1;
      if (/->|[.(]|^_score$/.test(field)) return Number.NaN;
      if (one == null && other == null) continue;
      if (one == null || other == null) {
        const last = nulls && (one === null || other === null) ? (nulls === "last" ? 1 : -1) : sign;
        return one == null ? last : -last;
      }
      const order = compare(one, other, texts);
      if (order !== 0) return order * sign;
    }
    return 0;
  };
  const order = TEXT_ORDERS.map(orderBy).find((each) =>
    rows.every((next, index) => !index || each(rows[index - 1] as Row, next) <= 0),
  );
  if (!order || rows.some((each) => Number.isNaN(order(row, each)))) return undefined;
  // Of two new rows that tie, the later one will get the greater key.
  const isAscending = keys[0]?.[1] !== "desc" && !((keys[0]?.[0] as string) in row);
  const place = rows.findIndex((each) => order(row, each) < 0 || (!isAscending && !order(row, each)));
  return place < 0 ? rows.length : place;
}
