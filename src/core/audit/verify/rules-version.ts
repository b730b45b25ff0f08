// No entry may name older rules than an earlier one. A page is held to the entry just before it, which may be any task's.

import { sql } from "drizzle-orm";
import { parseEntry } from "../../ledger/read.ts";
import { askLog } from "../../log/client.ts";
import { RULES, rulesOf } from "../../model/kind.ts";
import type { Entry } from "../../model/registry.ts";
import type { Replay } from "../../model/replay.ts";
import { NOTHING_TO_READ, type Reading } from "../../platform/reading.ts";
import type { Check } from "./check.ts";

export interface Placed {
  index: number;
  entry: Partial<Entry>;
}

/** Tells `replay` of the rules of the entry before `page`, if they bear on a verdict and the log signed that entry. */
export function rulesBefore({ workspace, report, pin }: Check, page: Placed[], replay: Replay): Reading {
  const index = (page[0]?.index ?? 0) - 1;
  if (index < 0) return NOTHING_TO_READ;
  // No shape has been checked yet, so `rules` can be any JSON.
  const hasOlderRules = page.some(({ entry }) => typeof rulesOf(entry) === "number" && rulesOf(entry) < RULES);
  return {
    queries: [sql`SELECT entry FROM ledger WHERE idx = ${index}`],
    async finish([rows]) {
      const [{ entry } = { entry: "" }] = rows as { entry: string }[];
      const rules = rulesOf(parseEntry(entry));
      if (!hasOlderRules && rules === RULES) return;
      const [isSigned] = await askLog(workspace, (log) => log.holds([{ index, entry }]));
      if (isSigned) return replay.note(index, { rules });
      // A run over the workspace reports the entry on its own page.
      if (pin.taskId === undefined) return;
      // Only a later release's entry could count against this page. That is too remote to fail it for another task's damage.
      if (!hasOlderRules) return;
      const message = `Ledger entry ${index} is missing or was changed, so the rules in force after it are unknown.`;
      report.problem({ index, message });
    },
  };
}
