// A query put together by chained calls. Each call returns a new builder, so one can be the base of several.
import type { ErrorListener } from "./errors.ts";
import type { Changes } from "./rows.ts";
import type {
  Direction,
  Fields,
  Include,
  IncludePath,
  Known,
  Logical,
  Nulls,
  Operand,
  Page,
  Selected,
  Sortable,
  Table,
  TestOf,
} from "./schema.ts";

type Paths<I> = I extends readonly unknown[] ? I : [];

export interface QuerySteps<T extends Table, F = undefined, I = undefined, D = false> {
  where<Path extends Operand<T>>(field: Path, ...test: TestOf<T, Path>): QueryBuilder<T, F, I, D>;
  where(group: Logical<T>): QueryBuilder<T, F, I, D>;
  /** Each call adds a sort key. */
  orderBy(field: Sortable<T>, direction?: Direction, nulls?: Nulls): QueryBuilder<T, F, I, D>;
  limit(count: number): QueryBuilder<T, F, I, D>;
  offset(count: number): QueryBuilder<T, F, I, D>;
  after(cursor: string | undefined): QueryBuilder<T, F, I, D>;
  search(text: string): QueryBuilder<T, F, I, D>;
  /** Names add to those of earlier calls; an object replaces them. */
  include<const Names extends readonly (IncludePath<T> | "*")[]>(
    ...relations: Names
  ): QueryBuilder<T, F, [...Paths<I>, ...Names], D>;
  include<const Tree extends Include<T>>(
    relations: Tree & NoInfer<Known<T, Tree>>,
  ): QueryBuilder<T, F, Tree, D>;
  fields<const Names extends Fields<T>>(...names: Names): QueryBuilder<T, Names, I, D>;
  distinct(): QueryBuilder<T, F, I, true>;
}

export interface QueryBuilder<T extends Table, F = undefined, I = undefined, D = false>
  extends QuerySteps<T, F, I, D> {
  find(): Promise<Page<Selected<T, F, I, D>>>;
  count(): Promise<number>;
  listen(
    onUpdate: (page: Page<Selected<T, F, I, D>>, changes: Changes<Selected<T, F, I, D>>) => void,
    onError?: ErrorListener,
  ): () => void;
}

interface Built {
  where?: Record<string, unknown[]>;
  logical?: object;
  orderBy?: unknown[];
  include?: unknown;
  [other: string]: unknown;
}

interface Endings {
  find(params: Built): unknown;
  count(params: Built): unknown;
  listen(params: Built, onUpdate: never, onError?: ErrorListener): unknown;
}

export function createSteps(endings: Endings, built: Built = {}): object {
  function extend(more: Built) {
    const params = { ...built, ...more };
    return {
      ...createSteps(endings, params),
      find: () => endings.find(params),
      count: () => endings.count(params),
      listen: (onUpdate: never, onError?: ErrorListener) => endings.listen(params, onUpdate, onError),
    };
  }
  const listOf = (value: unknown) => (Array.isArray(value) ? value : []);

  return {
    where: (subject: string | object, operator?: string, value?: unknown) =>
      extend(
        typeof subject === "string"
          ? { where: { ...built.where, [subject]: [...listOf(built.where?.[subject]), [operator, value]] } }
          : { logical: built.logical ? { type: "and", conditions: [built.logical, subject] } : subject },
      ),
    orderBy: (field: string, direction = "asc", nulls?: string) =>
      extend({ orderBy: [...listOf(built.orderBy), nulls ? [field, direction, nulls] : [field, direction]] }),
    limit: (limit: number) => extend({ limit }),
    offset: (offset: number) => extend({ offset }),
    after: (after?: string) => extend({ after }),
    search: (searchString: string) => extend({ searchString }),
    include: (...relations: unknown[]) =>
      extend({
        include: typeof relations[0] === "object" ? relations[0] : [...listOf(built.include), ...relations],
      }),
    fields: (...fields: string[]) => extend({ fields }),
    distinct: () => extend({ distinct: true }),
  };
}
