// Joins the steps of a verification that takes several calls. Each call lists only what it found itself.

import type { Problem, Verification } from "../../schema/log.ts";

/** Of each of the three kinds. It keeps what a form carries, or the log stores, well under its limit. */
export const MAX_PAGE_FINDINGS = 400;

type Lists = Pick<Verification, "problems" | "broken_records" | "broken_rules">;

function joined<Item extends Problem>(earlier: Item[] = [], later: Item[]): Item[] {
  const distinct = new Map([...earlier, ...later].map((item) => [`${item.index} ${item.message}`, item]));
  return [...distinct.values()].slice(0, MAX_PAGE_FINDINGS);
}

export function withEarlierFindings(result: Verification, earlier?: Lists): Verification {
  return {
    ...result,
    problems: joined(earlier?.problems, result.problems),
    broken_records: joined(earlier?.broken_records, result.broken_records),
    broken_rules: joined(earlier?.broken_rules, result.broken_rules),
  };
}
