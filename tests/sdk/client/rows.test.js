import { expect, test } from "vitest";
import { applyEdits } from "../../../sdk/client/rows.ts";

const key = [{ fieldName: "sheet" }, { fieldName: "n" }];
const cell = (sheet, n, text = "") => ({ sheet, n, text });

test("runs may move, and a row is known by all of its key", () => {
  const before = [cell("a", 1), cell("a", 2), cell("b", 1), cell("b", 2)];
  const { rows, changes } = applyEdits(before, [[3, 1], cell("b", 1, "new"), [0, 1], cell("c", 2)], key);
  expect(rows).toEqual([cell("b", 2), cell("b", 1, "new"), cell("a", 1), cell("c", 2)]);
  expect(changes).toEqual({
    added: [cell("c", 2)],
    changed: [cell("b", 1, "new")],
    removed: [cell("a", 2)],
    initial: false,
  });
});

test("equal rows without a key are counted one by one", () => {
  const before = [{ n: 1 }, { n: 1 }, { n: 1 }];
  const { rows, changes } = applyEdits(before, [{ n: 1 }, { n: 1 }], []);
  expect(rows[1]).toBe(before[1]);
  expect(changes).toMatchObject({ added: [], changed: [], removed: [{ n: 1 }] });
});
