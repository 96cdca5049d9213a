import { readFileSync } from "node:fs";

export const read = (name) => readFileSync(new URL(name, import.meta.url), "utf8");

export const collections = {
  notes: { hidden: ["secret"] },
  teams: {},
  cells: {},
  odd_values: { naming: "camel" },
};
